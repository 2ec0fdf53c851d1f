//! Our words against those of the real bash, which runs nothing here but its own `printf`.

use larkrein_core::guard::commands_in;

const START: &str = "A='x  y'; B=; C=' *\\ '; printf '%s\\0' . ";
/// With no operator among them, they can only make arguments.
const FRAGMENTS: &str = "a|b|é|1| | |\t|'|'|\"|\"|\\|\\\n|''|\"\"|$|$A|$B|$C|${A}|\"$A\"|\"$B\"|$HOME|~|~/|/|=|a=|:|#|!\
    |*|?|[|]|{|}|,|..|{}|{a,b}|{,}|{1..3}|{a}|-|\\\\|\\\"|\\$|\"$(printf a)\"";

/// The arguments that we take `printf` to get, if we claim to know them.
fn ours(script: &str) -> Option<Vec<String>> {
    // An unknown word is harmless to `printf`, but makes `cat` unclear.
    let commands = commands_in(&script.replacen("printf", "cat", 1), "/h ome".into())?;
    commands.into_iter().rfind(|words| words[0] == "cat").map(|words| words[2..].to_vec())
}

#[test]
#[expect(clippy::disallowed_types, reason = "bash is the reference")]
fn words_are_split_as_bash_splits_them() {
    let (fragments, mut random) =
        (Vec::from_iter(FRAGMENTS.split('|')), fastrand::Rng::with_seed(7));
    let scripts = (0..6000).map(|_| {
        let pieces = (0..random.usize(1..8)).map(|_| fragments[random.usize(..fragments.len())]);
        START.to_owned() + &pieces.collect::<String>()
    });
    let cases: Vec<_> = scripts.filter_map(|script| Some((ours(&script)?, script))).collect();
    assert!(cases.len() > 2000, "only {} scripts were understood", cases.len());
    let bash = std::process::Command::new("/bin/bash")
        .args(["-fc", "PATH=/nowhere; for script; do eval \"$script\"; printf '\\1'; done", "bash"])
        .args(cases.iter().map(|(_, script)| script))
        .env_clear()
        .env("HOME", "/h ome")
        .output()
        .unwrap();
    let printed = String::from_utf8(bash.stdout).unwrap();
    let theirs: Vec<Vec<_>> =
        printed.split_terminator('\x01').map(|it| it.split_terminator('\0').collect()).collect();
    assert_eq!(theirs.len(), cases.len());
    let differing: Vec<_> =
        cases.iter().zip(theirs).filter(|((ours, _), theirs)| ours != theirs).collect();
    assert!(
        differing.is_empty(),
        "{} of {}: {:?}",
        differing.len(),
        cases.len(),
        &differing[..differing.len().min(12)]
    );
}
