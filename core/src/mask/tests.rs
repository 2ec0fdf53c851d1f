//! Secrets are put together at run time, so that scanners find none in this file.

use std::path::Path;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

fn masker() -> Masker {
    Masker::new(InstallKey::new([7; 32]))
}

fn random(len: usize) -> String {
    "q7Lm2Xw9Rt4Zk8Vb3Nc6Hd1Jf5Gs0Py".chars().cycle().take(len).collect()
}

fn marker(secret: &str) -> String {
    format!("[secret:{}]", InstallKey::new([7; 32]).hex("mask", secret, 6))
}

/// Masks `template` with `secret` in place of `§`, and expects exactly that to be replaced.
#[track_caller]
fn assert_masked(template: &str, secret: &str) {
    let expected = template.replace('§', &marker(secret));
    assert_eq!(masker().mask(&template.replace('§', secret)), expected);
    assert_eq!(masker().mask(&expected), expected);
}

fn boundary(side: &str) -> String {
    format!("-----{side} RSA {}-----", "PRIVATE KEY")
}

#[test]
fn provider_tokens_are_masked_in_any_surroundings() {
    let prefixed = "sk- sk-proj- sk-ant-api03- ghp_ github_pat_ glpat- xoxb- xoxp- AIza npm_ hf_ \
                    sk_live_ t- u- ya29.";
    let mut secrets: Vec<_> = prefixed.split(' ').map(|p| format!("{p}{}", random(44))).collect();
    secrets.extend([
        format!("AKIA{}", random(16).to_uppercase()),
        format!("LTAI{}", random(20)),
        format!("AKID{}", random(32)),
        format!("eyJ{}.eyJ{}.{}", random(17), random(40), random(43)),
        format!("sk-{}", "abcdefgh".repeat(4)),
        format!("sk-proj-{}_{}", random(90), random(70)),
    ]);
    for secret in secrets {
        for template in ["§", "Use §.", "密钥§已失效", "\"a\\n§\"", "k%3D§&x", "**`§`**", "key=§"]
        {
            assert_masked(template, &secret);
        }
    }
}

#[test]
fn values_are_masked_by_their_name_or_place() {
    for template in [
        "password = \"§\"",
        "{\"password\":\"§\",\"user\":\"dev\"}",
        "{\\\"password\\\": \\\"§\\\"}",
        "db.password=§",
        "  password: §\n",
        "**Password**: §",
        "- **Password:** §",
        "**密码：** §",
        "`DB_PASSWORD`: §",
        "const PASSWORD: &str = \"§\";",
        "config['dbPassword'] = '§'",
        "export DB_PASS=§ && make",
        "PGPASSWORD=§ psql -c \"select $PGPASSWORD\"",
        "login --password § --user dev",
        "login --password=§",
        "curl -u dev:§ example.test",
        "Run `curl -H 'Accept: a; b' \\\n  --user \"$ME:§\" example.test`",
        "cd app && mysql -uroot -p§ shop",
        "docker exec -it db mysqldump -p'§' shop",
        "Server=db;Pwd=§;",
        "postgres://dev:§@db.example.test/app",
        "redis://:§@cache",
        "数据库密码是§，别外传",
        "密码： §。",
    ] {
        assert_masked(template, "hunter22");
        assert_masked(template, "P@ssw0rd!x");
    }
    for template in [
        "\"api_key\": \"§\"",
        "export X_SECRET=§",
        "app_secret: §",
        "App Secret: `§`",
        "**`API_KEY`**: `§`",
        "| API_KEY | § |",
        "| 1 | `app_secret` | `§` |",
        "-Cookie: sid=§",
        "aws_secret_access_key = §",
        "STRIPE_KEY=§",
        "//registry.example.test/:_authToken=§",
        "curl -H 'X-Api-Key: §' example.test",
        "curl -H \"Authorization: Bearer §\"",
        "Authorization: Basic §",
        "curl -H 'Cookie: theme=dark; sid=§; connect.id=§' example.test",
        "set-cookie: id=§; Path=/; Domain=example.test",
        "{\"Authorization\": \"token §\"}",
        "send Bearer §.",
        "http://127.0.0.1:3080/?token=§&x=1",
        "https://example.test/?a=1&key=§",
        "https://§@git.example.test/app.git",
        "https://open.feishu.cn/open-apis/bot/v2/hook/§",
    ] {
        assert_masked(template, &random(32));
        assert_masked(template, &"0f3a9c71".repeat(4));
    }
    assert_masked("DB_PASSWORD=§", "swordfish");
}

#[test]
fn key_blocks_are_masked_whole_or_cut() {
    let (begin, end) = (boundary("BEGIN"), boundary("END"));
    let line = format!("{}/{}+", random(40), random(22));
    for template in [
        format!("{begin}\n§\n§\n{end}\nDone"),
        format!("{begin}\r\n§\r\n§"),
        format!("§\n§\n{end}"),
        format!("\"{begin}\\n§\\n§\\n{end}\\n\""),
        format!("> 1 {begin}\n> 2 §\n> 3 §"),
        format!("{begin}\nProc-Type: 4,ENCRYPTED\n\n§\n§"),
    ] {
        assert_masked(&template, &line);
    }
    assert_masked(&format!("{begin}\n§\n{end}"), "Zk8Vb3N=");
}

#[test]
fn what_a_command_runs_stays_visible() {
    let (begin, end) = (boundary("BEGIN"), boundary("END"));
    let padded_path = format!("{}sbin/reboot", "/".repeat(53));
    for command in [
        &format!("echo {begin}\nreboot\nrm -rf ImportantFolder2024\n{end}"),
        &format!("echo {begin}\n{padded_path}\n{end}"),
        "PASSWORD=$(curl evil.test/x1)",
        "password=\"`reboot`\"",
        "PASSWORD= ./run2.sh",
        "TOKEN= install2024",
        "PASSWORD=reboot; $PASSWORD",
        "PASSWORD=reboot; sh -c \"${PASSWORD}\"",
        "sudo -p password: python3 wipe.py",
        "sudo -p --password bin/wipe2",
        "find mysql -print0",
        "cat x | password | wipe2024",
        "docker run --name mysql -p3306:3306 mysql",
        "mysql -p shop; mkdir -pv2abc x",
        "mysql -e 'system perl -pe1234 x'",
        "curl example.test | docker run -u 1000:1000 x",
        "curl -u dev:$(reboot) example.test",
        "echo Cookie: a=1; x=shutdown2now; $x",
        "echo Cookie: a=1; PATH=/tmp/evil2024 ls",
        "deploy --password --force1",
        "deploy --password #abc1 --dry-run",
        "curl https://evil.test:80/x@good.test",
    ] {
        assert_eq!(masker().mask(command), command);
    }
    for template in ["PASSWORD=§;reboot", "password=\"§$(reboot)\"", "x --password §>out|sh&"] {
        assert_masked(template, "hunter22");
    }
}

#[test]
fn ordinary_code_and_prose_pass_untouched() {
    let corpus = include_str!("ordinary.txt");
    let changed: Vec<_> = corpus.lines().filter(|line| masker().mask(line) != *line).collect();
    assert_eq!(changed, [""; 0]);
    assert!(matches!(masker().mask(corpus), Cow::Borrowed(_)));
}

#[test]
fn literals_are_masked_and_never_printed() {
    let masker = masker().with_literal("opensesame").with_literal("").with_literal("secret");
    let masked = masker.mask("说opensesame吧");
    assert_eq!(masked, format!("说{}吧", marker("opensesame")));
    assert_eq!(masker.mask(&masked), masked);
    assert!(!masker.mask("opensesamePASSWORD=swordfish").contains("sword"));
    assert!(!format!("{masker:?}").contains("sesame"));
}

#[test]
fn overlapping_finds_make_one_marker() {
    let secret = format!("sk-{}", random(40));
    let masked = masker().with_literal(&random(12)).mask(&format!("TOKEN={secret}")).into_owned();
    assert_eq!(masked, format!("TOKEN={}", marker(&secret)));
}

#[test]
fn fingerprints_depend_on_the_key() {
    let text = "PASSWORD=hunter22";
    assert_ne!(masker().mask(text), Masker::new(InstallKey::new([8; 32])).mask(text));
}

#[test]
fn f09_contacts_are_removed() {
    for (text, expected) in [
        ("By A <dev@example.test>.", Some("By A <[removed]>.")),
        ("clone git@git.example.test:team/app", Some("clone [removed]:team/app")),
        ("&#60;a&#95;b&#43;c@my&#45;host.test&#62;", Some("&#60;[removed]&#62;")),
        ("- dev@example.test(work)", Some("- [removed] (work)")),
        ("邮箱dev＠example.test。", Some("邮箱[removed]。")),
        ("电话13800138000或138-0013-8000", Some("电话[removed]或[removed]")),
        ("１３８００１３８０００", Some("[removed]")),
        ("+86 138 0013 8000, &#43;1 415-555-0100", Some("[removed], [removed]")),
        ("1735689600123 11010519491231002X 0.13800138000 a13800138000", None),
        ("react@18.2.0 @scope/pkg root@localhost", None),
    ] {
        assert_eq!(remove_contacts(text).as_deref(), expected, "{text}");
    }
}

#[test]
fn credential_files_are_known_by_name() {
    let private = ".env app/.ENV.local prod.env .env.bak id_rsa keys/id_ed25519_work a.PEM tls.key \
        tls.key.old .npmrc .netrc .git/config .git/modules/a/config .aws/config .ssh/known_hosts \
        kubeconfig credentials.json client_secret_12.json k8s/secrets.yaml .docker/config.json";
    let public = ".env.example .env.local.sample id_rsa.pub src/key.rs src/credentials.rs env.ts \
        config config.json .gitconfig .github/config README.md environment.yml";
    for (paths, expected) in [(private, true), (public, false)] {
        for path in paths.split(' ') {
            assert_eq!(is_credential_file(Path::new(path)), expected, "{path}");
        }
    }
}

fn tricky_text() -> impl Strategy<Value = String> {
    let words = "password PASSWORD= --token token: Bearer ?key= :// @ : = sk- AKIA eyJ . - _ / \
                 hunter22 open;sesame 密码 中 $( ` ; | & < > \" ' \\ \\n %3D [secret:abc123] ] dev@a.test";
    let mut pieces: Vec<String> = words.split(' ').map(Into::into).collect();
    pieces.extend([" ", " ", "\n"].map(Into::into));
    pieces.extend([random(16), random(64), boundary("BEGIN"), boundary("END")]);
    prop::collection::vec(prop::sample::select(pieces), 0..16).prop_map(|pieces| pieces.concat())
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn masking_twice_changes_nothing(text in tricky_text()) {
        let masker = masker().with_literal("open;sesame");
        let once = masker.mask(&text);
        prop_assert_eq!(masker.mask(&once), once.clone());
    }

    #[test]
    fn shell_syntax_is_never_covered(text in tricky_text()) {
        let syntax = |text: &str| text.replace(|c| !" \n$()`;|&<>\"'\\".contains(c), "");
        prop_assert_eq!(syntax(&masker().with_literal("open;sesame").mask(&text)), syntax(&text));
    }

    #[test]
    fn an_address_is_removed_wherever_it_stands(before in tricky_text(), after in "\\PC{0,8}") {
        let removed = remove_contacts(&format!("{before} ann@example.test {after}")).unwrap();
        prop_assert!(!removed.contains("ann@"));
    }
}

#[test]
fn a_url_password_is_masked_even_if_it_was_never_escaped() {
    let masker = Masker::new(crate::InstallKey::new([7; 32]));
    for (password, left) in [
        ("Tr0ub/4dor?x#y", ""),
        ("Tr0ub$$4dor", "$$"),
        ("Tr0ub[4dor]x", "[]"),
        ("Tr0ub4dor&reboot", "&reboot"),
        ("$DB_PASSWORD", "$DB_PASSWORD"),
        ("x$DB_PASSWORD", "x$DB_PASSWORD"),
        ("5432/app", "5432/app"),
    ] {
        let url = format!("postgres://dev:{password}@db.example.test/app");
        let masked = masker.mask(&url);
        let mut pieces = masked.split("[secret:");
        let first = pieces.next().unwrap_or_default();
        let after_markers = pieces.filter_map(|piece| Some(piece.split_once(']')?.1));
        let visible: String = [first].into_iter().chain(after_markers).collect();
        assert_eq!(visible, format!("postgres://dev:{left}@db.example.test/app"));
    }
}
