# How programs treat their arguments. What they may do is decided in ../default.yaml.

# A program in one of these folders goes by its bare name.
installed_in:
  - /bin|/sbin|/usr/bin|/usr/sbin|/usr/local/bin|/opt/homebrew/bin
  - ./node_modules/.bin|./*/node_modules/.bin|./*venv/bin|./vendor/bin

# Their first argument is a script, which rules see as `./path` if it is in the workspace.
interpreters: bash|sh|zsh|source|.|python|python3|python3.*|node|tsx|ts-node|ruby|php|perl|lua|Rscript

# To these, `@scope/name` and `user/repository` are packages to download, and no files.
package_runners: npx|bunx|uvx|npm

# No word can make these run or change anything, so they may get words that we do not know.
take_any_word: echo|printf|ls|stat|wc|basename|dirname|realpath|readlink|which|sleep|seq|exit

# Options that may come before a subcommand, and that rules can leave out. `-x=` takes a value.
leading_options:
  bun: --cwd= --filter=
  cargo: +* -q --quiet --locked --offline --frozen
  git: -C= -c= -P --no-pager --no-optional-locks
  go: -C=
  kubectl: -n= --namespace= --context=
  node: --enable-source-maps --no-warnings --experimental-strip-types --trace-warnings --watch --check
  npm: --prefix= -w= --workspace= --workspaces -s --silent
  pnpm: -C= --dir= -F= --filter= -r --recursive -w -s --silent
  python: -u -B -O -W=
  python3: -u -B -O -W=
  bash: -x -n
  sh: -x -n
  yarn: --cwd= -s --silent

# Programs that start the command after these options. `_` is one operand of their own.
wrappers:
  bundle|npm|pnpm|yarn exec: --no
  command|builtin|exec|nohup|cross-env: -p
  coverage run -m: ""
  env: -i -u= --unset=
  nice: -n=
  npx|bunx|uvx: -y --yes --no-install --no
  poetry|pipenv|pdm|hatch run: ""
  python|python3|python3.* -m: ""
  stdbuf: -i= -o= -e=
  sudo|doas: -E -H -n -u= -g=
  time: -p -v -l
  timeout|gtimeout: -s= -k= --signal= --kill-after= --foreground --preserve-status _
  uv run: -q --frozen --locked --no-sync --all-extras --extra= --group= --python= --with=
  valgrind: -q --leak-check= --track-origins= --error-exitcode=
  xargs: -0 -r -t -I= -n= -P= -L= -d= --null --no-run-if-empty

# The first entry that matches counts. Of a program that is not here, we assume that it may
# change its working folder and any path among its arguments.
habits:
  - - builds
    - ["sort|tree|base64|iconv ... -o|--output", "yq ... -i|--inplace", "git ... --output"]
  - - prints
    - - echo|printf|true|false|:|sleep|seq|expr|basename|dirname|pwd|date|exit|set|wait|tr|yes
      - uname|whoami|id|hostname|nproc|uptime|free|arch|sw_vers|lscpu|locale|getconf|ps|pgrep|ss|netstat
      - which|type|whereis
      - command -v|-V
      - "* --version|-V|version|--help $"
  - - looks
    - - ls|tree|stat|du|df|wc|test|[|realpath|readlink|lsof|fd
      - git status|check-ignore|ls-files|rev-parse
  - - greps
    - [grep|egrep|fgrep|rg|ag]
  - - searches
    - [diff|cloc|tokei, git diff]
  - - reads
    - - cat|head|tail|less|more|nl|tac|rev|cut|paste|sort|comm|join|cmp|column|fold|fmt|jq|yq|bc
      - file|strings|od|hexdump|base64|iconv|md5sum|shasum|sha1sum|sha256sum|sha512sum|cksum|zcat
      - nm|objdump|readelf|size|otool
      - git log|show|blame|grep|shortlog|describe|ls-tree|cat-file|rev-list|merge-base|show-ref
  - - writes
    - [touch|mkdir|tee|truncate]
  - - rewrites
    - [chmod|chown|chgrp|ln]
  - - deletes
    - [rm|rmdir|unlink|shred|trash]
  - - copies
    - [cp]
  - - moves
    - [mv]
