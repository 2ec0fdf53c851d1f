//! A sandbox's entry in the manifest, and what the backends that cannot be run here are told.

use std::path::Path;

use larkrein_core::Timestamp;
use larkrein_core::guard::sandbox::{
    ContainerEngine, Hierarchy, Limit, Limits, scope_arguments, seatbelt_profile,
};
use larkrein_core::guard::state::Vault;
use larkrein_core::guard::{Caller, Manifest, ManifestError};
use serde_json::{Value, json};

fn parse(keys: &str) -> Result<Manifest, ManifestError> {
    let tool = "- name: t\n  side_effect: readonly\n  allowed_agents: [a]";
    Manifest::parse(&format!("tools:\n{tool}\n  {}\n", keys.replace("; ", "\n  ")))
}

#[test]
fn the_network_is_off_however_that_is_written() {
    for off in ["false", "off", "Off", "OFF", "none", "None", "'off'", "no", "[]"] {
        let manifest = parse(&format!("run: [true]; sandbox: {{ network: {off} }}")).unwrap();
        assert!(manifest.tool("t").unwrap().sandbox().unwrap().network().is_off(), "{off}");
    }
}

#[test]
fn an_entry_that_would_not_do_what_it_says_is_refused() {
    for (keys, cause) in [
        ("run: []", "needs a program"),
        ("run: [sh, -c, 'grep {p} f']; parameters: { p: { type: string } }", "through `env`"),
        ("run: [awk, '{print}']", "plain braces"),
        ("run: [curl, '{secret:k}']", "in `env`"),
        ("run: [x]; env: { 'A B': c }", "variable's name"),
        ("run: [x]; sandbox: { network: on }", "every public host"),
        ("run: [x]; sandbox: { network: ['https://a.com'] }", "no scheme"),
        ("run: [x]; sandbox: { memory_mb: 512MB }", "no quotes or unit"),
        ("run: [x]; sandbox: { cpu: 0 }", "from 0.01"),
        ("run: [x]; sandbox: { memory: 512 }", "memory_mb"),
        ("run: [x]; sandbox: { files: [../x] }", "no `..`"),
        ("run: [x]; sandbox: { files: [/] }", "not the root"),
        ("run: [x]; sandbox: { image: --privileged }", "image's name"),
        ("run: [x]; sandbox: { pool: 2 }", "only with an `image`"),
        ("code: { ruby: ruby }", "python3"),
        ("code: { nodejs: node }; parameters: { p: { type: string } }", "remove its own"),
        ("http: { method: GET, url: 'http://a/' }; sandbox: {}", "only with `run`"),
        ("http: { method: GET, url: 'http://a/', network: [a.com] }", "only addresses"),
    ] {
        let error = parse(keys).expect_err(keys);
        assert!(error.message.contains(cause), "{keys}: {error}");
    }
}

#[test]
fn one_placeholder_fills_one_argument_and_no_option() {
    let manifest = parse(
        "run: [cut, ' ', 5, '--n={n}', '{a}', --, '{rest}']; parameters: { a: { type: string }, \
         n: { type: integer, required: false }, rest: { type: array, default: [] } }",
    )
    .unwrap();
    let command = |arguments: Value| {
        let verdict = manifest.judge(&Caller::new("a"), "t", &arguments, Timestamp::default());
        let launch = verdict.decision.unwrap().launch(&Vault::default());
        let input = launch.map_or_else(|refusal| refusal.reason.into_bytes(), |it| it.input(None));
        String::from_utf8(input).unwrap()
    };
    for (arguments, expected) in [
        (json!({"a": "x y"}), "exec 'cut' ' ' '5' 'x y' '--'\n"),
        (json!({"a": "", "n": -1, "rest": ["-r", 2]}), "'5' '--n=-1' '' '--' '-r' '2'\n"),
        (json!({"a": "--output=f"}), "`a` cannot start with `-`"),
        (json!({"a": "x\0"}), "NUL"),
        (json!({"a": "x".repeat(200_000)}), "`stdin`"),
    ] {
        assert!(command(arguments).contains(expected), "{expected}");
    }
}

#[test]
fn a_limit_that_cannot_be_enforced_refuses_unless_it_is_waived() {
    let (no_cpu, none) = (&[Limit::Memory, Limit::Processes][..], &[][..]);
    for (sandbox, enforceable, lacking) in [
        ("", no_cpu, None),
        ("cpu: 1", no_cpu, Some("cpu: unlimited")),
        ("", none, Some("memory_mb: unlimited, processes: unlimited")),
        ("memory_mb: unlimited, processes: Unlimited", none, None),
    ] {
        let manifest = parse(&format!("run: [x]; sandbox: {{ {sandbox} }}")).unwrap();
        let plan = manifest.tool("t").unwrap().sandbox().unwrap();
        let refusal = plan.limits(enforceable, "").err();
        assert_eq!(refusal.as_ref().and_then(|it| it.split('`').nth(1)), lacking, "{sandbox}");
        assert_eq!(plan.seatbelt_limits().is_err(), sandbox == "cpu: 1");
    }
}

#[test]
fn version_2_and_systemd_are_given_the_default_limits() {
    let mounts = "30 24 0:26 /outer /sys/fs/cgroup rw shared:4 - cgroup2 cgroup2 rw,nsdelegate\n";
    let [unified] = &Hierarchy::find("0::/outer/app.service\n", mounts)[..] else { panic!() };
    assert_eq!(unified.folder, Path::new("/sys/fs/cgroup/app.service"));
    let settings = unified.settings(&Limits::defaults());
    assert_eq!(
        Vec::from_iter(settings.iter().map(|(file, value, _)| format!("{file}={value}"))),
        ["memory.max=268435456", "memory.swap.max=0", "cpu.max=50000 100000", "pids.max=66"]
    );
    assert_eq!(
        scope_arguments(&Limits::defaults(), false).join(" "),
        "--user --scope --quiet --collect --no-ask-password -p MemoryMax=268435456 \
         -p MemorySwapMax=0 -p CPUQuota=50% -p TasksMax=66 --"
    );
}

#[test]
fn an_engine_is_trusted_only_with_the_limits_that_it_reports() {
    let limits =
        |info: Value| ContainerEngine::from_info("", &info.to_string()).map(|it| it.limits);
    let docker = json!({"ServerVersion": "28.2.2", "MemoryLimit": true, "PidsLimit": false});
    assert_eq!(limits(docker), Some(vec![Limit::Memory]));
    assert_eq!(limits(json!({"ServerVersion": ""})), None);
    assert_eq!(limits(json!({"host": {"cgroupControllers": []}})), Some(vec![]));
}

#[test]
fn seatbelt_denies_all_but_the_listed_files_the_work_folder_and_the_proxy() {
    let manifest = parse(r#"run: [x]; sandbox: { files: ['a") (allow default', ~/lib] }"#).unwrap();
    let plan = manifest.tool("t").unwrap().sandbox().unwrap();
    let mounts = plan.mounts(Path::new("/srv"), Path::new("/Users/me"));
    let profile = seatbelt_profile(Path::new("/private/tmp/w"), &mounts, Some(4711));
    let own = r#"
(allow file-read* file-map-executable (subpath "/srv/a\") (allow default"))
(allow file-read* file-map-executable (subpath "/Users/me/lib"))
(allow file-read* file-map-executable (subpath "/private/tmp/w"))
(allow file-write* (subpath "/private/tmp/w"))
(allow network-outbound (remote tcp "localhost:4711"))
"#;
    assert!(
        profile.starts_with("(version 1)\n(deny default)\n") && profile.ends_with(own),
        "{profile}"
    );
    assert!(!seatbelt_profile(Path::new("/w"), &[], None).contains("network"));
}

#[test]
fn larkreins_own_files_are_covered_where_the_system_would_show_them() {
    let hidden = [("/usr/src/app/state", true), ("/usr/src/app/key", false), ("/srv/state", true)];
    let hidden = hidden.map(|(path, is_folder)| (path.into(), is_folder));
    let arguments = larkrein_core::guard::sandbox::bubblewrap_arguments(&[], &hidden, false);
    let covers = "--tmpfs /usr/src/app/state --ro-bind /dev/null /usr/src/app/key --remount-ro /";
    assert!(arguments.join(" ").contains(covers), "{arguments:?}");
}
