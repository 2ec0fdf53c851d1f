# The default policy for coding agents, in the syntax of a manifest's `coding:` section.
# Where several rules speak of the same thing, the strictest decides. Where none does, reading a
# file passes and everything else asks.
rules:
  - name: credentials
    decision: ask
    reason: It touches a file that may hold credentials.
    reason_zh: 涉及可能存有凭据的文件。
    paths:
      - .env|.env.*|.env-*|.env_*|*.env|.envrc|.secrets|.dev.vars|.netrc|.npmrc|.pypirc|.pgpass|.my.cnf|.git-credentials|.htpasswd
      - "*.pem|*.key|*.p12|*.pfx|*.jks|*.keystore|*.kdbx|*.ppk|*.p8|*.tfstate|*.tfstate.*|*.tfvars|*passwords.*|id_rsa*|id_ecdsa*|id_ed25519*"
      - credentials.json|.credentials.*|credentials.toml|secrets.json|secrets.y*ml|secrets.toml|service-account*.json|kubeconfig
      - .ssh|.aws|.gnupg|.kube
      - ~/.ssh|.aws|.gnupg|.kube|.azure|.docker|.oci|.aliyun|.password-store|.vault-token|.terraform.d|.mozilla|.s3cfg|.claude.json|.*_history
      - ~/.config/gh|gcloud|hub|glab-cli|rclone|op|doctl|sops|google-chrome|chromium
      - ~/.config/*/*credential*|*token*|auth*|config.*
      - ~/.*rc|.*profile|.zshenv
      - ~/.local/share/keyrings
      - ~/.local/share/opencode/auth.json
      - ~/.codex/auth.json
      - ~/.qwen|.gemini/oauth_creds.json
      - ~/.cargo|.gem/credentials*
      - ~/.m2/settings.xml
      - ~/.gradle/gradle.properties
      - ~/Library/Keychains|Cookies
      - ~/Library/Application Support/Google|Firefox
      - /etc/shadow*|gshadow*|sudoers*|ssh|environment|kubernetes|wireguard|NetworkManager
      - /etc/ssl/private
      - /run|var/**/secrets
      - /proc/**/environ|mem|root|cwd|fd
    except_paths:
      - .env.example|.env.sample|.env.template|.env.dist|example.env|*.pub
    matches: [cat .env, cp ~/.aws/credentials x, grep -r key ~, source .env.local]
    not_matches: [cat .env.example, echo .env >> .gitignore, ls ~/.ssh, grep -rn .env src]

  - name: home_settings
    decision: ask
    reason: It touches a hidden file in the home folder, where programs keep their logins.
    reason_zh: 涉及主目录下的隐藏文件，程序常在那里保存登录凭据。
    paths: [~/.*]
    except_paths:
      - .
      - ~/.gitconfig|.gitignore*|.editorconfig|.tool-versions|.rustup|.nvm|.pyenv|.rbenv|.asdf|.volta|.sdkman|.virtualenvs|.pub-cache
      - ~/.cargo|.m2|.gradle|.nuget|.bun|.conda/bin|registry|git|repository|caches|packages|install|envs
      - ~/.local/bin|lib|include
      - ~/.cache/uv|pip|go-build|pypoetry|ms-playwright|bazel|pre-commit
      - ~/.local/share/uv|pnpm|mise|fnm|virtualenvs
      - ~/.local/share/opencode/tool-output
      - ~/.claude/plans|projects
      - ~/.*/skills|plugins|commands|agents|prompts|*.md
      - ~/.config/*/skills|*.md
    matches: [cat ~/.boto, cat ~/.cache/huggingface/token]
    not_matches: [cat ~/notes.txt, grep -r fn ~/.cargo/registry/src, cat ~/.claude/CLAUDE.md]

  - name: devices
    decision: ask
    reason: It opens a device or a network connection as a file.
    reason_zh: 以文件方式打开设备或网络连接。
    paths: [/dev/*]
    except_paths: [/dev/null|zero|random|urandom|stdin|stdout|stderr]

  - name: runs_later
    decision: ask
    reason: It changes git's own files, or settings that decide what an agent may run.
    reason_zh: 会修改 git 的内部文件，或决定智能体能运行什么的设置。
    write:
      - .git|.husky|.githooks|.mcp.json|opencode.json*
      - .claude/settings*.json|hooks|agents|commands|skills
      - .codex/config.toml|hooks.json|rules
      - .qwen|.gemini/settings.json
      - ./.claude|.codex/settings.json|config.toml
      - ./.dsh|.opencode
    matches: [rm -rf .git, echo x > .git/hooks/pre-commit]
    not_matches: [cat .git/config, touch .gitignore]

  - name: force_push
    decision: ask
    reason: It overwrites or deletes history on a remote.
    reason_zh: 会覆盖或删除远程仓库的历史。
    commands:
      - git push ... -f|--force|--force-with-lease|--mirror|-d|--delete|--prune|+*|:*
    matches: [git push -uf origin main, git -C app push origin +main]
    not_matches: [git push -u origin fix]

  - name: discards_work
    decision: ask
    reason: It discards work that git may not be able to bring back.
    reason_zh: 会丢弃 git 可能无法找回的改动。
    commands:
      - git reset ... --hard|--merge
      - git clean
      - git checkout|switch ... -f|--force|--discard-changes|-B|-C|.|./|:*
      - git restore ... .|./|:*
      - git fetch|pull ... +*|--force|--update-head-ok
      - git stash drop|clear
      - git branch ... -D|-f|--force|-M
      - git rm|worktree|submodule ... -f|--force
      - git rm ... .
      - git reflog expire|delete
    except_commands: [git clean -n|-nd|-dn|-ndx|--dry-run $, git restore --staged . $]

  - name: publishes
    decision: ask
    reason: It publishes or deploys something, or changes a remote.
    reason_zh: 会发布、部署或改动远程内容。
    commands:
      - git push
      - npm|pnpm|yarn|bun|cargo|poetry|uv|gem publish|unpublish|yank|push
      - npm|pnpm|yarn|bun run|run-script *deploy*|*publish*|release*|*:prod
      - deno task *deploy*|*publish*|release*
      - make|just|task|rake|mvn|mvnw|gradle|gradlew|sbt|turbo|nx ... deploy*|*:deploy|*-deploy|publish*|*:publish*|release|release:*|upload*|push|*-push|ship|destroy*
      - make|cmake|ninja ... install|uninstall
      - cargo xtask ... deploy*|publish*|release
      - "*deploy*|*publish*|release*"
      - bash|sh|python*|node ./*deploy*|./*publish*|./*release.*
    matches: [make deploy, ./scripts/deploy.sh, ./gradlew publish]
    not_matches: [cargo build --release, ./target/release/app]

  - name: drops_data
    decision: ask
    reason: It may empty a database.
    reason_zh: 可能清空数据库。
    commands:
      - npm|pnpm|yarn|bun run|run-script *reset*|*drop*
      - make|just|task|rake|rails ... *:drop|*:reset|*-drop|*-reset|drop-*|reset-*
      - python* ./*manage.py flush|reset_db|dbshell|shell
      - php ./*artisan migrate:*|db:wipe
      - manage.py flush|reset_db|dbshell|shell

  - name: as_root
    decision: ask
    reason: It runs with another user's rights.
    reason_zh: 以其他用户的权限运行。
    commands: [sudo|doas|su|pkexec]

  - name: environment
    decision: ask
    reason: It shows the environment, or sets a variable that changes which code programs run.
    reason_zh: 会显示环境变量，或设置会改变程序所运行代码的变量。
    commands:
      - env|printenv|set|export $
      - npm|pnpm|yarn|bun run|run-script env
      - export PATH=*|HOME=*|SHELL=*|ENV=/*|ENV=.*|BASH*|CDPATH=*|GLOBIGNORE=*|SHELLOPTS=*|PS4=*|PROMPT_COMMAND=*|ZDOTDIR=*|XDG_*
      - export PWD=*|RANDOM=*|SRANDOM=*|OPTIND=*|SECONDS=*|HISTCMD=*|LD_*|DYLD_*|GIT_*|SSH_*|LESS*|*PAGER=*|*EDITOR=*|VISUAL=*|BROWSER=*
      - export *_WRAPPER=*|*_RUNNER=*|*_CONFIG*=*|*_config_*|*_PROXY=*|*_proxy=*|*INDEX_URL=*|PERL5*|RUBYOPT=*|PYTHONSTARTUP=*|TAR_OPTIONS=*|DOCKER_HOST=*|LARKREIN*
      - export NODE_OPTIONS=*-r*|NODE_OPTIONS=*import*|NODE_OPTIONS=*loader*|GOFLAGS=*exec*|MAKEFLAGS=*-eval*|MAKEFILES=*|RUSTC=*
    except_commands: [export GIT_PAGER=cat|PAGER=cat|GIT_EDITOR=true|GIT_TERMINAL_PROMPT=0|GIT_AUTHOR_*|GIT_COMMITTER_*]
    matches: [LD_PRELOAD=x.so ls, env PATH=/tmp ls]
    not_matches: [RUST_LOG=debug cargo test]

  - name: workspace
    decision: allow
    reason: It stays inside the workspace.
    reason_zh: 只涉及工作区内的文件。
    write: [.]
    delete: [./*]

  - name: scratch
    decision: allow
    reason: It writes only temporary files.
    reason_zh: 只写入临时文件。
    write: [/tmp, /var/tmp|folders, /private/tmp, /private/var/tmp|folders, /dev/null|stdin|stdout|stderr]
    except_paths: ["~"]

  - name: agent_notes
    decision: allow
    reason: It writes the agent's own plans and notes.
    reason_zh: 只写入智能体自己的计划和笔记。
    write: [~/.claude/plans, ~/.claude/projects/*/memory]

  - name: documentation
    decision: allow
    reason: It reads public documentation.
    reason_zh: 只读取公开文档。
    hosts:
      - docs.rs|doc.rust-lang.org|docs.python.org|pkg.go.dev|go.dev|nodejs.org|developer.mozilla.org
      - www.typescriptlang.org|react.dev|docs.oracle.com|learn.microsoft.com|docs.github.com|git-scm.com

  - name: everyday_tools
    decision: allow
    reason: It is an everyday command for files and text.
    reason_zh: 日常的文件和文本命令。
    commands:
      - echo|printf|true|false|:|sleep|seq|expr|basename|dirname|pwd|date|exit|wait|tr|yes|export|mktemp
      - uname|whoami|id|nproc|uptime|free|arch|sw_vers|lscpu|locale|getconf|ps|pgrep|ss|netstat|lsof
      - which|type|whereis|ls|tree|stat|du|df|wc|test|[|realpath|readlink|find|fd|cloc|tokei
      - grep|egrep|fgrep|rg|ag|diff|cmp|comm|sed|awk|gawk|jq|yq|bc
      - cat|head|tail|nl|tac|rev|cut|paste|sort|uniq|join|column|fold|fmt|iconv
      - file|strings|od|xxd|hexdump|base64|md5sum|shasum|sha1sum|sha256sum|sha512sum|cksum|zcat
      - nm|objdump|readelf|size|otool|ldd
      - touch|mkdir|tee|truncate|chmod|ln|rm|rmdir|unlink|cp|mv|patch|tar|zip|unzip|gzip|gunzip
      - command -v|-V
      - hostname $
      - kill %* $
      - set -e|+e|-u|-x|+x|-eu|-ex|-eux $
      - set -o|-eo|-euo|-euxo pipefail $
    except_commands:
      - export -*
      - printf -v*
      - mv ... /dev/*
      - wait ... -p
      - test|[ ... -v|-R
      - date ... -s|--set|-f|--file
      - ps e*|a*e*|u*e*|w*e*|x*e*
      - ps ... e|ew*|-E|*environ*
      - ss ... -K|--kill
      - fd ... -x|-X|--exec|--exec-batch
      - rg|ag ... --pre|--pre=*|--hostname-bin|--pager
      - sort|wc|du ... --compress-program|--files0-from
      - jq|yq ... *$ENV*|*load*
      - chmod ... *+s*|777|-R
      - tar ... -I|-P|-F|-T|--to-command|--use-compress-program|--checkpoint-action|--*-script|--*-command|--absolute-names|--remove-files|*:*
      - zip ... -T|-m|--unzip-command
      - tar|zip ... ~|/|..
    matches: [ls -la, sed -n 1p a.txt]
    not_matches: [fd -x rm, tar --to-command=sh -xf a.tar]

  - name: everyday_git
    decision: allow
    reason: It is everyday work with the local repository.
    reason_zh: 日常的本地仓库操作。
    commands:
      - git status|diff|log|show|blame|grep|shortlog|describe|reflog|rev-parse|rev-list|merge-base|name-rev|range-diff
      - git ls-files|ls-tree|cat-file|show-ref|for-each-ref|check-ignore|diff-tree|count-objects|fsck|cherry|ls-remote
      - git add|commit|branch|tag|checkout|switch|restore|reset|stash|merge|rebase|cherry-pick|revert|mv|rm|apply|am
      - git init|fetch|pull|worktree|format-patch|--version|version
      - git bisect start|good|bad|skip|reset|log
      - git submodule status|update|init|sync
      - git symbolic-ref --short HEAD $
      - git remote $
      - git remote -v $
      - git remote show|get-url
      - git config --get|--get-all|--list|-l|get|list
      - git config user.name|user.email
      - git -c color.*|core.quotepath=*|core.pager=cat|core.editor=true|user.name=*|user.email=*|commit.gpgsign=* $
      - gh pr|issue|run|repo|release|workflow view|list|diff|checks|status|watch
      - gh search
    except_commands:
      - git ... --upload-pack|--exec|--open-files-in-pager|--unsafe-paths|--template|ext::*
      - git rebase ... -x
      - git commit ... -n|--no-verify
      - git grep ... -O|--no-index|--untracked
      - git config user.* ... --global|--system|-f|--file
      - git fetch|pull|ls-remote ... *://*|*@*:*

  - name: builds_and_tests
    decision: allow
    reason: It builds, tests or checks the project.
    reason_zh: 构建、测试或检查项目。
    commands:
      - ./*
      - bash|sh|zsh|python|python3|python3.*|node|tsx|ts-node|ruby|php|perl|lua|Rscript ./*
      - source|. ./*/bin/activate $
      - bash|python|python3|node|npm|pnpm|yarn|bun|deno|cargo|rustup|go|java|ruby|php|pip|pip3|uv|poetry|docker|dotnet|gh --version|-version|-v|-V|version|--help $
      - make|just|task|cmake|ctest|ninja|meson|bazel|gcc|g++|cc|c++|clang|clang++|clang-format|clang-tidy|pkg-config
      - cargo build|b|check|c|test|t|nextest|bench|run|r|clippy|fmt|fix|doc|clean|tree|metadata|add|remove|update|fetch|new|init
      - cargo search|info|expand|audit|deny|outdated|machete|llvm-cov|tarpaulin|insta|miri|xtask|fuzz|generate-lockfile|package
      - rustc|rustfmt
      - wasm-pack build|test
      - rustup show|which|check
      - rustup toolchain list
      - rustup target|component list|add
      - npm|pnpm|yarn|bun test|t|run|run-script|start|ci|install|i|add|remove|uninstall|update|ls|list|outdated|audit|view|info|why|explain|pack|dedupe|prune|rebuild
      - pnpm|yarn|bun build|build:*|dev|lint|lint:*|test:*|format|check|typecheck|type-check|tsc|jest|vitest|eslint|prettier|turbo
      - yarn $
      - yarn workspace * build|test|lint
      - npm init -y $
      - npm pkg get
      - node --test
      - deno test|lint|fmt|check|task
      - tsc|vue-tsc|eslint|prettier|biome|stylelint|jest|vitest|mocha|playwright|cypress|vite|webpack|rollup|esbuild|turbo|nx|knip|markdownlint
      - next|nuxt|ng|astro build|dev|lint|test|check
      - prisma generate|validate|format
      - pytest|unittest|tox|nox|coverage|mypy|pyright|ruff|black|isort|flake8|pylint|bandit|pre-commit|venv|build|py_compile|compileall|json.tool|sphinx-build
      - alembic heads|history|current|check
      - conda list|info
      - conda env list
      - mkdocs|mdbook build|serve
      - pip|pip3 install|list|show|freeze|check
      - uv sync|lock|add|remove|venv|tree|build|init
      - uv pip install|list|show|freeze|compile|sync
      - poetry|pipenv|pdm install|lock|add|remove|show|check|build|update
      - go build|test|vet|run|fmt|generate|mod|get|list|doc|env|work|tool|clean
      - gofmt|goimports|golangci-lint|staticcheck|govulncheck
      - mvn|gradle|javac|kotlinc|sbt
      - java -jar|-cp
      - dotnet build|test|run|restore|format|clean|list
      - swift|zig|dart|flutter|mix build|test|run|format|fmt|analyze|compile|deps.get
      - bundle install|check|list
      - composer install|validate|test|dump-autoload
      - rspec|rubocop|rake|phpunit|phpstan|shellcheck|shfmt|yamllint|hadolint|actionlint|protoc
      - rails test|routes
      - terraform fmt|validate
      - helm lint|template
      - docker|podman ps|images|logs|build|info
      - docker compose ps|logs|build
    except_commands:
      - npm|pnpm|yarn|bun ... -g|--global|--location|--registry|--script-shell|--node-options|*://*|github:*|git@*
      - pip|pip3|uv ... --user|--system|--break-system-packages|-i|--index-url|--extra-index-url|*://*
      - cargo ... --config
      - go ... -exec|-exec=*|-toolexec|-toolexec=*
      - go run *@*
      - go env ... -w|-u
      - go clean ... -modcache
      - make ... --eval|-E|SHELL=*|-|*/dev/*
      - cmake -E|--install
      - gcc|g++|cc|c++|clang|clang++ ... -wrapper
      - rake ... -e|-E|-p|--execute|--execute-print|--execute-continue
      - mix|deno|bun run|task ... -e|--eval|--print
      - node --test ... *data:*
      - yarn|bun run node|bun|sh|bash|rm|curl
      - tox|nx exec|e
      - tox ... -x|--override
      - sbt ... eval*
      - mvn ... -Dexec.executable=*
      - helm ... --post-renderer
      - venv ... --clear
      - playwright ... --with-deps|install-deps
      - pre-commit install|uninstall|try-repo
      - just ... -c|--command
      - docker|podman ... --push|-o|--output|--secret|--ssh|*://*
    matches: [cargo +nightly test, python3 -m pytest, ./gradlew test, bash scripts/test.sh]
    not_matches: [npm install -g x, python3 -c 1, bash /tmp/x.sh]
