# Runs inside an agent's process group, whose id is $1, and ends that group when its input gives a
# line or closes. The kernel closes it however larkrein ends.
trap '' TERM
read -r _ && asked=yes

# Agents put their tools in groups of their own. Those can be traced only while the agent lives.
tools=$(ps -A -o pid= -o ppid= -o pgid= | awk -v agent="$1" '
    { parent[$1] = $2; group[$1] = $3 }
    END {
        for (pid in group) {
            if (group[pid] != pid) continue
            above = parent[pid]
            for (steps = 0; (above in group) && group[above] != agent && steps < NR; steps++)
                above = parent[above]
            if ((above in group) && group[above] == agent) print -pid
        }
    }')
signal() {
    for tool in $tools; do kill -s "$1" -- "$tool"; done
    kill -s "$1" 0
}

# This may be the agent's input, held open until now so that the agent would still be there.
exec >/dev/null
signal TERM
if [ "$asked" ]; then read -r _; else sleep 3; fi
signal KILL
