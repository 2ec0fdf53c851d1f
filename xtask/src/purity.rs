//! Keeps I/O out of the core's dependencies. `core/clippy.toml` does the same for its code.

use crate::shell::{Result, cargo, output};

/// What the core may depend on directly.
const ALLOWED: [&str; 19] = [
    "async-trait",
    "base64",
    "cel",
    "chacha20poly1305",
    "csv",
    "hex",
    "hmac",
    "ipnet",
    "jiff",
    "memchr",
    "pulldown-cmark",
    "regex",
    "serde",
    "serde-saphyr",
    "serde_json",
    "sha2",
    "strsim",
    "thiserror",
    "url",
];

pub(crate) fn check() -> Result {
    let tree = output(&mut cargo(
        "tree --locked -p larkrein-core --all-features -e normal --prefix depth",
    ))?;
    match intruders(&tree).join(", ").as_str() {
        "" => Ok(()),
        names => Err(format!(
            "the core must stay free of I/O, but depends on: {names}\n\
             Move that work behind a port, or allow a pure crate in xtask/src/purity.rs."
        )
        .into()),
    }
}

/// Each line of `tree` starts with a depth and a name, as in `1serde v1.0.0`.
fn intruders(tree: &str) -> Vec<&str> {
    tree.lines()
        .filter_map(|line| {
            let (depth, rest) = line.split_at(line.find(|c: char| !c.is_ascii_digit())?);
            let name = rest.split(' ').next()?;
            let intrudes = match depth {
                "0" => false,
                "1" => !ALLOWED.contains(&name),
                _ => name == "tokio" || name.starts_with("larkrein"),
            };
            intrudes.then_some(name)
        })
        .collect()
}

#[cfg(test)]
mod tests {
    use super::intruders;

    #[test]
    fn only_listed_crates_may_be_direct_and_tokio_is_nowhere() {
        let tree = "0larkrein-core v0.1.0\n1serde v1.0.0\n2itoa v1.0.0\n1rand v0.9.0\n\
                    12tokio v1.55.0\n2larkrein-store v0.1.0\n";
        assert_eq!(intruders(tree), ["rand", "tokio", "larkrein-store"]);
    }
}
