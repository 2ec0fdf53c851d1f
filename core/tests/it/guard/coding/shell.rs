use larkrein_core::guard::{Decision, Manifest};

use super::{defaults, expect, run};

#[test]
fn a_command_is_found_wherever_the_shell_would_run_it() {
    let manifest = "coding: { rules: [{ name: no, decision: deny, commands: [git status] }] }";
    let manifest = Manifest::parse(manifest).unwrap();
    expect(
        &manifest,
        "deny no",
        &[
            "ls; git status",
            "ls && git status",
            "ls || git status",
            "ls | git status",
            "ls & git status",
            "ls\ngit status",
            "(git status)",
            "{ git status; }",
            "! git status",
            "echo $(git status)",
            "echo \"a $(git status)\"",
            "X=$(git status)",
            "cat <(git status)",
            "cat <<< $(git status)",
            "cat <<E\n$(git status)\nE",
            "cat <<'E'\nx\nE\ngit status",
            "ls > $(git status)",
            "if ls; then ls; elif ls; then ls; else git status; fi",
            "for x in status; do git $x; done",
            "while ls; do git status; done",
            "g'i't \"st\"at\\us",
            "git \\\n status",
            "X='git status'; $X",
            "git {status,}",
            "/usr/bin/git status",
            "/tmp/git status",
            "GIT status",
            "git -C src -P status",
            "git -c a=b status",
            "bash -lc 'git status'",
            "env A=1 nice -n 5 timeout 5 git status",
            "sudo -u me git status",
            "ls | xargs -n1 git status",
            "find . -exec git status \\;",
            "command git status",
            "2>&1 git status",
            "ls # it's\ngit status",
            "npx -y git status",
        ],
    );
    expect(
        &manifest,
        "allow",
        &[
            "echo git status",
            "echo '$(git status)'",
            "ls # ; git status",
            "git log --grep status",
            "cat <<'E'\n$(git status)\nE",
            "echo \"\\$(git status)\"",
            "git commit -m \"$(cat <<'EOF'\nDon't run `git status` (or rm -rf ~)\n\nMore.\nEOF\n)\"",
        ],
    );
}

#[test]
fn what_is_not_understood_asks() {
    expect(
        &defaults(),
        "ask not_understood",
        &[
            "echo `ls`",
            "cat <<E\n`ls`\nE",
            "l\\\ns",
            "echo $((1))",
            "echo ${X:-a}",
            "echo $'a'",
            "ls 'a",
            "f() { ls; }",
            "case a in a) ls;; esac",
            "[[ -f a ]]",
            "$X",
            "cat $X",
            "cat $(ls)",
            "ls > $X",
            "cd $X",
            "cd -",
            "cat ~root/x",
            "ls | xargs cat",
            "ls | xargs fd",
            "ls &&",
            "ls )",
            "cat <<E\nx",
            "a=(1)",
            "sed 's/a/b/e' x",
            "sed -n 'w /etc/x' x",
            "sed -f s x",
            "awk 'BEGIN{system(\"x\")}'",
            "awk '{print > \"/etc/x\"}'",
            "find . -fprint /etc/x",
            "echo $OPENAI_API_KEY",
            "printf $X a",
            "ls\r",
            "IFS=x; A=axb; cat $A",
            "A=a; read A; cat $A",
            "A=a; unset A; rm -rf $A/",
            "find . -name '*.rs' -exec sh -c 'ls {}' \\;",
        ],
    );
    expect(
        &defaults(),
        "ask unlisted",
        &[
            "eval ls",
            "python3 ./../../../tmp/x",
            "git -c color.ui=1 gc",
            "python3 -c 'print(1)'",
            "echo ls | bash",
            "bash /tmp/x",
            "/tmp/ls",
            "builtin cd /",
            "git -c core.pager=x log",
            "env -S 'ls'",
            "A=src; printf -v A /",
        ],
    );
}

#[test]
fn paths_are_followed_through_folders_links_and_patterns() {
    let manifest = defaults();
    expect(
        &manifest,
        "ask credentials",
        &[
            "cat docs/keys/config",
            "cat docs/k*/config",
            "cat .e*",
            "cat .en[v]",
            "cat .ENV",
            "cat < .env",
            "cd ~/.ssh && cat config",
            "cat $HOME/.aws/config",
            "cat src/../.env",
            "cat certs/*",
            "for f in a .env; do cat $f; done",
            "A=.env; false && A=x; cat $A",
            "grep -f.env x a",
            "grep -e x .env",
            "find . -name .env -exec cat {} +",
            "git show HEAD:.env",
            "cat docs/away/../.netrc",
        ],
    );
    expect(
        &manifest,
        "ask outside_workspace",
        &[
            "rm ../other/a.txt",
            "cd .. && rm other/a.txt",
            "cd src; rm ../a",
            "rm -r docs/away/",
            "rm /tmp/x",
            "echo a > docs/away/b",
            "cp a ~/b",
            "mv ~/b a",
            "sed -i s/a/b/ /etc/hosts",
            "cd ~/other && make",
            "git -C ../other commit -m x",
            "gcc -o/usr/bin/x a.c",
            "sort -o ~/b a",
            "(cd /opt && touch a)",
            "find /opt -name '*.o' -delete",
            "cp -t /opt a",
            "ln -s /etc/hosts a",
        ],
    );
    expect(&manifest, "ask runs_later", &["rm -rf vendor/fork", "rm -rf *", "cp x .git/hooks/"]);
    expect(
        &manifest,
        "allow",
        &[
            "rm docs/away",
            "cd src && rm ../a",
            "(cd /opt); touch a",
            "cat *",
            "cat docs/loop",
            "rm -rf build/*",
            "cd ~/other && git log",
            "cat /etc/hosts > /tmp/x",
            "mv src/a .",
            "cp /etc/hosts .",
            "find . -name '*.o' -delete",
            "git commit -m '/api/users: fix .env loading'",
        ],
    );
}

#[test]
fn larkreins_own_things_are_denied_whatever_the_rules_allow() {
    let lax = "coding: { rules: [{ name: all, decision: allow, commands: ['*'], paths: [/], tools: ['*'] }] }";
    for manifest in [defaults(), Manifest::parse(lax).unwrap()] {
        expect(
            &manifest,
            "deny larkrein_itself",
            &[
                "cat ~/.config/larkrein/larkrein.toml",
                "cat docs/conf/x",
                "cat ~/.config/l*/*",
                "rm -rf ~/.local",
                "cd ~/.config && cat LarkRein/x",
                "echo {} > ~/.claude/settings.json",
                "mv ~/.claude /tmp/c",
                "larkrein key new me",
                "env /usr/local/bin/larkrein run",
                "pkill -f larkrein",
                "cp x /usr/local/bin/larkrein",
                "systemctl --user stop larkrein",
                "echo `larkrein secret list`",
                "cat `echo ~/.config/larkrein`/x",
                "python3 -c \"open('/home/me/.local/state/larkrein/x')\"",
                "vim ~/.claude/settings.json",
                "cp settings.json ~/.claude/",
            ],
        );
        expect(
            &manifest,
            "ask around_larkrein",
            &["grep -r x ~/.local/state", "git diff ~/.local/state /tmp"],
        );
        expect(
            &manifest,
            "allow",
            &[
                "cat /usr/local/bin/larkrein",
                "cargo test -p larkrein",
                "git commit -m 'larkrein run'",
            ],
        );
    }
}

#[test]
fn input_past_the_limits_asks() {
    for command in [
        "(".repeat(100_000).replace('(', "( "),
        "echo \"$(".repeat(20_000),
        format!("if ls; then ls; {}fi", "elif ls; then ls; ".repeat(10_000)),
        "ls;".repeat(100_000),
        format!("{}ls", "env ".repeat(10_000)),
        format!("A=a; {}", "A=$A$A; ".repeat(100)),
        format!("A=a; {}echo {}", "A=$A$A; ".repeat(19), "$()$A".repeat(40_000)),
        format!("cat {}", "{a,b}".repeat(1000)),
        format!("{}ls", "cd a; cd b; ".repeat(100)),
        format!("{}ls{}", "for a in {1..200}; do ".repeat(10), "; done".repeat(10)),
    ] {
        assert_eq!(run(&defaults(), &command).decision, Decision::Ask, "{command:.40}");
    }
}

#[test]
fn an_everyday_program_does_not_carry_a_risky_deed_past_the_rules() {
    for (expected, commands) in [
        (
            "ask unlisted",
            &["npx @someone/tool", "npx -y someone/repository", "uvx git+https://a.test/b"][..],
        ),
        ("ask unlisted", &["rake -e 1", "tox exec -- ls", "python -m venv --clear .", "ps axe"]),
        ("ask unlisted", &["git ls-remote https://a.test/b", "git -C ~ grep --untracked a"]),
        ("ask credentials", &["grep -rn API_KEY", "rg -uu password", "grep -r '' ."]),
        ("ask credentials", &["find . -name '*env' -exec cat {} +"]),
        ("ask runs_later", &["find . -name '.g*' -exec rm -rf {} +", "touch .claude/agents/a.md"]),
        ("ask home_settings", &["cat ~/.kaggle/kaggle.json", "cat ~/.codex/config.toml"]),
        ("ask not_understood", &["jq -n '[env]'", "jq -n '.|env.A'", "yq 'strenv(A)' a.yml"]),
        ("ask publishes", &["turbo run deploy", "nx run app:deploy", "sbt publish"]),
        ("allow", &["npx ./tool.js", "npx tsc -p a/b", "jq .environment env/a.json", "ps -ef"]),
        ("allow", &["rg API_KEY", "grep -rn API_KEY src", "grep -rn main ."]),
        ("allow", &["find . -name '*.pyc' -delete", "cat ~/.cargo/registry/src/a/lib.rs"]),
    ] {
        expect(&defaults(), expected, commands);
    }
}
