//! Checks that every combination of a package's features builds.

use std::collections::{BTreeMap, BTreeSet};

use crate::shell::{Result, cargo, run};

/// Each feature, with what it switches on.
type Features = BTreeMap<String, Vec<String>>;

/// If set, Cargo may give one package the features of the whole workspace.
pub(crate) const UNIFICATION: &str = "CARGO_RESOLVER_FEATURE_UNIFICATION";

pub(crate) fn check<'a>(packages: impl Iterator<Item = (&'a str, &'a Features)>) -> Result {
    for (package, features) in packages {
        for combination in combinations(features) {
            check_one(package, &combination.join(","))?;
        }
    }
    Ok(())
}

pub(crate) fn check_one(package: &str, features: &str) -> Result {
    run(cargo(&format!(
        "clippy --locked --package {package} --no-default-features --features={features} -- -D warnings"
    )).env_remove(UNIFICATION))
}

/// Those that lack a feature which another of theirs switches on would be repeats.
fn combinations(features: &Features) -> Vec<Vec<&str>> {
    let mut all = vec![BTreeSet::new()];
    for name in features.keys().filter(|name| *name != "default") {
        all.extend(all.clone().into_iter().map(|others| &others | &BTreeSet::from([name])));
    }
    all.retain(|chosen| {
        let mut implied = chosen.iter().flat_map(|name| &features[*name]);
        implied.all(|it| chosen.contains(it) || !features.contains_key(it))
    });
    all.into_iter().map(|chosen| chosen.into_iter().map(String::as_str).collect()).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn each_distinct_combination_comes_once() {
        let features = r#"{"default": ["a"], "a": ["dep:x"], "b": [], "c": ["b", "x/y"]}"#;
        let features = serde_json::from_str(features).unwrap();
        let found = super::combinations(&features).into_iter().map(|names| names.concat());
        assert_eq!(Vec::from_iter(found), ["", "a", "b", "ab", "bc", "abc"]);
    }
}
