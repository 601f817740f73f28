#compdef memtrace

local -a common names view serving cost tracing reading
local subcommand=$words[2]

common=(
  '(- *)'{-h,--help}'[show the help]'
  '(- *)'{-V,--version}'[show the version]'
)
names=(
  '*--debug-dir=[also look here for debug files]:folder:_files -/'
  '--debuginfod[fetch missing debug files]'
)
view=(
  '--top=[entries in each section]:count'
  '--sort=[order of the lists]:key:(live peak lost growth allocated count temporary)'
  '--group=[how stacks are merged]:key:(line function module callers scope origin type pool storage stack)'
  '--storage=[which memory is listed]:class:(malloc mapped shared touched pooled inline foreign pools)'
  '*--fold=[treat matching functions as allocator wrappers]:pattern'
  '--unfold[list each stack in full]'
  '--fail-on=[exit with 23 on these]:conditions:_sequence compadd - leak possible pool-leak finding peak= growth='
  '*--suppressions=[known leaks and findings]:file:_files'
  '*--only=[take only the programs that match]:pattern'
  '*--skip=[leave out the programs that match]:pattern'
  {-q,--quiet}'[print only what fails, and warnings]'
)
serving=(
  '--listen=[serve the page, metrics, pprof and the stream]:socket or HOST\:PORT:_files'
  '--token-file=[the token for TCP]:file:_files'
)
cost=(
  '--sample=-[sample by bytes]::size'
  '--via=[how calls are seen]:way:(auto uprobes gate)'
  '--max-overhead=[sample less or let go above this share of a core]:percent'
  '--ring-size=[size of the event ring]:size'
  '--scan[look for lost blocks]'
  '--max-pause=[give up a scan after this long]:time'
  '--max-memory=[budget for the memory of memtrace itself]:size'
)
tracing=(
  '*'{-p+,--pid=}'[attach to a process]:pid:_sequence _pids'
  '*--comm=[trace the processes of this name]:name:_process_names -a'
  '--cgroup=[trace the processes in this cgroup]:cgroup:_files -/ -W /sys/fs/cgroup'
  '--all[trace every process]'
  {-d+,--duration=}'[stop after this time]:time'
  {-i+,--interval=}'[print a summary this often]:time'
  {-o+,--output=}'[where the dump goes]:file:_files'
  '--follow[trace child processes]'
  '--no-follow[do not trace child processes]'
  '--no-wait[end when the command ends]'
  '--no-scan[do not look for lost blocks]'
  '--user=[run the command as this user]:user:_users'
  '*--allocator=[also trace this allocator]:functions'
  '--heap-snapshot=[write the block graph]:file:_files'
  '*--watch=[act on an event]:expression'
  '--on-match=[what a watch does]:action:(log stop run\:)'
  $cost $names $view $serving
)
reading=(
  {-f+,--format=}'[format of the output]:format:(text json html pprof folded massif sarif junit suppressions)'
  {-o+,--output=}'[where it goes]:file:_files'
  {-p+,--pid=}'[keep this process]:pid'
  '--site=[show one site in full]:number'
  '*'{--function,--module,--pool,--scope,--origin,--type}'=[keep the sites that match]:pattern'
  {--min-size,--max-size}'=[limit on the average block]:size'
  {--min-age,--max-age}'=[limit on the average live block]:time'
  $names $view
)

local -i dashes=$words[(i)--]
if (( dashes < CURRENT )); then
  shift dashes words
  (( CURRENT -= dashes ))
  _normal
  return
fi

if (( CURRENT > 2 )) && [[ $subcommand == (top|inspect|report|diff|daemon|doctor) ]]; then
  shift words
  (( CURRENT-- ))
else
  subcommand=
fi

case $subcommand in
top)
  _arguments -s $common $tracing '--refresh=[refresh this often]:time' \
    '--connect=[watch a memtrace that listens]:address:_files'
  ;;
inspect)
  _arguments -s $common {-p+,--pid=}'[inspect this process]:pid:_pids' \
    '--core=[inspect this core file]:core:_files' \
    '--scan[look for lost blocks]' \
    '--max-pause=[give up the scan after this long]:time' \
    '--max-memory=[budget for the memory of memtrace itself]:size' \
    '--top=[entries in each section]:count' \
    {-o+,--output=}'[also write a dump]:file:_files'
  ;;
report) _arguments -s $common $reading ':dump:_files' ;;
diff) _arguments -s $common $reading ':old dump:_files' ':new dump:_files' ;;
doctor) _arguments -s $common {-p+,--pid=}'[also check this process]:pid:_pids' ;;
daemon)
  _arguments -s $common $cost $serving \
    {-i+,--interval=}'[read memory this often]:time' \
    '--min-growth=[ignore a smaller rise]:size' \
    '--window=[trace for this long]:time' \
    '*--fold=[treat matching functions as allocator wrappers]:pattern' \
    {-o+,--output=,--dump-dir=}'[where dumps go]:folder:_files -/' \
    '--dump-limit=[remove the oldest dumps beyond this]:size'
  ;;
*) _arguments -s $common $tracing '::subcommand:(top inspect report diff daemon doctor)' ;;
esac
