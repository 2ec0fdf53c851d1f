//! What larkrein costs, with every default on. `cargo xtask bench` builds and starts this.
//!
//! Each part runs the binary as its users do, checks every reply, and prints Markdown tables.
//! Linux only, since it reads `/proc`.

#![allow(clippy::unwrap_used, clippy::print_stdout, reason = "a benchmark prints, or fails")]

mod bridge;
mod chat;
mod features;
mod figures;
mod gateway;
mod growth;
mod guard;
mod home;
mod process;
mod records;
mod spawns;

const USUAL_PARTS: &str = "bridge guard manifest writes hook sandbox features tables records";

#[tokio::main(flavor = "current_thread")]
async fn main() {
    let asked = std::env::args().skip(1).collect::<Vec<_>>().join(" ");
    for part in if asked.is_empty() { USUAL_PARTS } else { &asked }.split(' ') {
        match part {
            "bridge" => bridge::beside_the_floor().await,
            "guard" => guard::beside_its_peers().await,
            "manifest" => guard::with_a_large_manifest().await,
            "writes" => guard::audited_writes().await,
            "hook" => spawns::hook().await,
            "sandbox" => spawns::sandbox().await,
            "features" => features::small_and_large().await,
            "tables" => growth::with_full_tables().await,
            "records" => records::small_and_large().await,
            "soak" => growth::soak().await,
            _ => {
                eprintln!("there is no part {part:?}; there are: {USUAL_PARTS} soak");
                std::process::exit(2);
            }
        }
    }
}
