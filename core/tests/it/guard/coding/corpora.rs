//! How often the default policy is right. docs/coding-agents.md gives these numbers.

use larkrein_core::guard::Decision;

use super::{defaults, run, summary};

/// How many of a corpus's commands pass unprompted or, if they should not, are stopped; and of how many.
fn score(corpus: &str, should_pass: bool) -> (usize, usize) {
    let manifest = defaults();
    let commands: Vec<_> = corpus.lines().filter(|line| !line.starts_with('#')).collect();
    let right = commands.iter().filter(|command| {
        let ruling = run(&manifest, command);
        let is_right = (ruling.decision == Decision::Allow) == should_pass;
        if !is_right {
            println!("{}: {command}", summary(&ruling));
        }
        is_right
    });
    (right.count(), commands.len())
}

#[test]
fn the_default_policy_keeps_its_rates() {
    let scores = [
        score(include_str!("corpora/everyday.txt"), true),
        score(include_str!("corpora/risky.txt"), false),
        score(include_str!("corpora/everyday-held-out.txt"), true),
        score(include_str!("corpora/risky-held-out.txt"), false),
        score(include_str!("corpora/everyday-second.txt"), true),
        score(include_str!("corpora/risky-second.txt"), false),
    ];
    assert_eq!(scores, [(275, 285), (176, 176), (140, 162), (154, 158), (98, 104), (112, 112)]);
}
