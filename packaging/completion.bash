# shellcheck shell=bash
# Completion for memtrace in bash.

_memtrace_options() {
    local view="--top --sort --group --storage --fold --unfold --fail-on --suppressions --only
        --skip --quiet"
    local names="--debug-dir --debuginfod"
    local serving="--listen --token-file"
    local tracing="--pid --comm --cgroup --all --duration --follow --no-follow --scan --no-scan
        --max-pause --sample --via --max-overhead --user --allocator --ring-size --max-memory
        --no-wait --output --interval --heap-snapshot --watch --on-match $names $view $serving"

    case $1 in
    top) echo "$tracing --refresh --connect" ;;
    report | diff)
        echo "--format --output --site --pid --function --module --pool --scope --origin --type
            --min-size --max-size --min-age --max-age $names $view"
        ;;
    daemon)
        echo "--interval --min-growth --window --max-overhead --sample --scan --ring-size --fold
            --via --max-pause --max-memory --dump-dir --output --dump-limit $serving"
        ;;
    inspect) echo --pid --core --scan --max-pause --max-memory --top --output ;;
    doctor) echo --pid ;;
    *) echo "$tracing" ;;
    esac
}

# Prints compgen's arguments for an option's value, a line each, and fails if it takes none.
_memtrace_value() {
    local words
    case $1 in
    --sort) words="live peak lost growth allocated count temporary" ;;
    --group) words="line function module callers scope origin type pool storage stack" ;;
    --storage) words="malloc mapped shared touched pooled inline foreign pools" ;;
    -f | --format) words="text json html pprof folded massif sarif junit suppressions" ;;
    --fail-on) words="leak possible pool-leak finding peak= growth=" ;;
    --via) words="auto uprobes gate" ;;
    --on-match) words="log stop run:" ;;
    -p | --pid) words=$(ps -e -o pid= | xargs) ;;
    # compgen expands its list, and any user can choose a process's name.
    --comm) words=$(grep -hsxE '[[:alnum:]._+-]+' /proc/[0-9]*/comm | sort -u | xargs) ;;
    --user) echo -u && return ;;
    --cgroup | --dump-dir | --debug-dir) echo -d && return ;;
    -o | --output | --core | --heap-snapshot | --suppressions | --token-file | --listen | --connect)
        echo -f && return
        ;;
    --all | --follow | --no-follow | --scan | --no-scan | --sample | --debuginfod | --unfold) return 1 ;;
    --no-wait | -q | --quiet) return 1 ;;
    -*) ;;
    *) return 1 ;;
    esac
    printf -- '-W\n%s\n' "$words"
}

_memtrace() {
    local word=${COMP_WORDS[COMP_CWORD]} option=${COMP_WORDS[COMP_CWORD - 1]} index value source

    for ((index = 1; index < COMP_CWORD; index++)); do
        [[ ${COMP_WORDS[index]} == -- ]] || continue
        if declare -F _command_offset >/dev/null; then
            _command_offset $((index + 1))
            return
        fi
        source=(-f)
        ((index + 1 < COMP_CWORD)) || source=(-c)
        mapfile -t COMPREPLY < <(compgen "${source[@]}" -- "$word")
        return
    done

    [[ $option != = ]] || option=${COMP_WORDS[COMP_CWORD - 2]}
    [[ $word != = ]] || word=
    if value=$(_memtrace_value "$option"); then
        mapfile -t source <<<"$value"
    elif [[ $word == -* ]]; then
        source=(-W "$(_memtrace_options "${COMP_WORDS[1]}") --help --version")
    elif ((COMP_CWORD == 1)); then
        source=(-W "top inspect report diff daemon doctor")
    else
        source=(-f)
    fi
    [[ ${source[0]} != -[fd] ]] || compopt -o filenames 2>/dev/null
    [[ ${#source[@]} == 2 || ${source[0]} != -W ]] || return 0
    mapfile -t COMPREPLY < <(compgen "${source[@]}" -- "$word")
}

complete -F _memtrace memtrace
