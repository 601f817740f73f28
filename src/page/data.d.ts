// The data that src/report/html.c and html_diff.c put into the page.

interface Coverage {
  coverage: string;
  startedAt: string | null;
  warnings: string[];
}

/** Stacks as a tree from the outermost caller in. Node 0 is the root. */
interface Nodes {
  nodeFrames: number[];
  /** From a node's index back to its parent's. */
  nodeSteps: number[];
}

/** Name, place, and whose code it is: 0 a wrapper, 1 a runtime, 2 a package, 3 the user's own. */
type Frame = [string, string, number];

type VerdictName = "lost" | "growing" | "steady" | "undecided";

/** A line of source, with all the stacks that lead to it. */
interface PlaceData extends Partial<Record<VerdictName, { bytes: number; evidence?: string }>> {
  frame: number;
  storage: string;
  /** It is of Python's own pool, which counts as a part of the heap. */
  objects?: boolean;
  blocks: number;
  temporary: number;
  rate: number;
  /** Of the live bytes, if they are an estimate. */
  low?: number;
  high?: number;
  labels?: string;
  /** Allocations and frees in all measured frames, and allocations in the worst. */
  inFrames?: [number, number, number];
  source?: string;
  /** The live bytes that are resident, if a look has measured them. */
  resident?: number;
  /** So little of it is resident that its size would mislead. */
  hollow?: true;
  /** The free heap that its blocks keep the allocator from giving back. */
  pinned?: number;
  lostMappings?: { count: number; bytes: number };
  /** Why it is growing or steady, against the looks of its history. */
  cause?: string;
  /** Its blocks replace older ones, all or some. */
  replaces?: true;
}

/** Where the resident memory of a process is. */
interface ResidentData {
  bytes: number;
  /** The same in words, with its change, swap and limit. */
  total: string;
  hasStart: boolean;
  /** A figure that is unknown is left out. */
  shares: { label: string; detail: string; start?: number; end?: number }[];
  gaps: string[];
  advice: string[];
  /** The largest mappings, and the largest memfd and tmpfs files. */
  parts: { name: string; place: string; bytes: number }[];
}

/** The heap blocks of one size and type that no trace has seen allocated. */
interface OlderClass extends Record<"size" | "blocks" | "bytes" | "pinned" | "lost", number> {
  type: string;
  holder?: string;
  /** A site whose blocks have this size. */
  resembles?: string;
}

interface Finding {
  title: string;
  labels: string;
  count: number;
  address: string;
  stacks: { label: string; node: number; blamed: number }[];
}

type SizeClass = Record<"count" | "allocated" | "blocks" | "live", number>;

type NamedTotals = { name: string } & Record<
  "live" | "peak" | "blocks" | "count" | "cancelled",
  number
>;

interface ProcessData {
  comm: string;
  pid: number;
  /** Its container or unit. */
  owner: string | null;
  command: string[];
  ending: string;
  peak: number;
  /** Time, then heap, mapped and resident bytes. */
  timeline: [number, number, number, number][];
  /** Up to 8 bytes, up to 16, and so on. */
  sizes: SizeClass[];
  findings: Finding[];
  pools: NamedTotals[];
  scopes: NamedTotals[];
  adaptations: { name: string; place: string; bytes: number; count: number }[];
  frames: string | null;
  measuredFrames: number;
  resident?: ResidentData;
  older: OlderClass[];
  olderScanned: boolean;
  /** They were counted at the attach, so some may have been freed since. */
  olderOfStart: boolean;
  places: PlaceData[];
  /** For each site: its place, node, blamed depth and number, then each of WEIGHTS. */
  sites: number[];
}

interface ReportData extends Coverage, Nodes {
  kind: "report";
  title: string;
  storage: string;
  sort: string;
  filtered: boolean;
  sampled: boolean;
  /** It is from `memtrace inspect`, so it has no sites. */
  inspected: boolean;
  live: boolean;
  skipped: string[];
  peak: number;
  verdicts: Record<VerdictName, string> & {
    lostCaveat: string;
    growingCaveat: string;
    scanned: boolean;
    /** What is lost or growing, and is not in the totals of that name. */
    beyond: string[];
  };
  /** Largest first. */
  processes: ProcessData[];
  frames: Frame[];
}

interface Change {
  name: string;
  place: string;
  before: number;
  after: number;
  /** What chance could explain, between samples. */
  error: number;
  stacks: number;
  source?: string;
  callers?: string[];
}

interface DiffData extends Nodes {
  kind: "diff";
  title: string;
  weight: string;
  counts: boolean;
  grew: number;
  shrank: number;
  sides: (Coverage & { name: string; total: number })[];
  changes: Change[];
  labels: string[];
  /** For each stack: its node, its old weight and its new one. */
  stacks: number[];
}
