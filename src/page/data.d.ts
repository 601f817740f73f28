// The data that the files src/report/html*.c put into the page.

interface Coverage {
  coverage: string;
  startedAt: string | null;
  warnings: string[];
}

/** Stacks as a tree from the outermost caller in. Node 0 is the root. */
interface Nodes {
  frames: Frame[];
  nodeFrames: number[];
  /** From a node's index back to its parent's. */
  nodeSteps: number[];
}

/** The owner is 0 for a wrapper, 1 for a runtime, 2 for a package and 3 for the user's own code. */
type Frame = [name: string, place: string, owner: number, isPython?: true];

type VerdictName = "lost" | "growing" | "steady" | "undecided";

interface PlaceVerdict {
  bytes: number;
  /** What it is listed by, if that is not its bytes. */
  rank?: number;
  evidence?: string;
  /** Why the blame may be another line's. */
  doubt?: string;
}

/** What heads the page, for one process or for all. */
interface Summary extends Coverage {
  /** Where a figure is unknown, its words give the cause. */
  verdicts: Record<VerdictName, string> & {
    lostBytes: number;
    /** Why it is unknown, and not zero, where nothing is known to be lost. */
    lostDoubt?: string;
    /** Left out if it is unknown. */
    growingBytes?: number;
    lostCaveat: string;
    growingCaveat: string;
    /** What is lost or growing, and is not in the totals of that name. */
    beyond: string[];
  };
}

/** A line of source, with all the stacks that lead to it. */
interface PlaceData extends Partial<Record<VerdictName, PlaceVerdict>> {
  frame: number;
  storage: string;
  /** It is of Python's own pool, which counts as a part of the heap. */
  objects?: boolean;
  pool?: string;
  suppressed?: true;
  blocks: number;
  /** Bytes for each second: 0 unless it is growing, and left out if that is unknown. */
  rate?: number;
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
  /** The time of each look, then each of BANDS. */
  timeline: number[][];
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

type Totals = Record<"live" | "peak" | "peakTime", number>;

interface ProcessData {
  comm: string;
  pid: number;
  /** Its container or unit. */
  owner: string | null;
  command: string[];
  /** When tracing it began. */
  start: number;
  ending: string;
  running: boolean;
  /** By exec, so it holds nothing any more. */
  replaced: boolean;
  knowsFindings: boolean;
  /** Left out if it is the only process. */
  summary?: Summary;
  /** Left out if no known allocator was found. */
  heap?: Totals;
  mapped: Totals;
  residentBytes?: number;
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
  /** For each site: the columns of SITE, then each of FIGURES. */
  sites: number[];
}

interface ReportData extends Nodes {
  kind: "report";
  /** Of the memtrace that has written it. */
  version: string;
  storage: string;
  sort: string;
  filtered: boolean;
  sampled: boolean;
  /** It is from `memtrace inspect`, so it has no sites. */
  inspected: boolean;
  live: boolean;
  skipped: string[];
  /** The most that all heaps have held at one moment. */
  peak: number;
  /** That is only of some processes, which were traced together. */
  peakIsOfPart: boolean;
  summary: Summary;
  /** Largest first. */
  processes: ProcessData[];
  /** "held by the global cache", and the like. */
  holders: string[];
}

interface Change {
  name: string;
  place: string;
  /** Its class, or "Python objects". */
  storage: string;
  before: number;
  after: number;
  /** What chance could explain, between samples. */
  error: number;
  source?: string;
}

/** The difference in one storage class. */
interface DiffPart extends Record<"before" | "after" | "grew" | "shrank", number> {
  storage: string;
  /** It is of the heap, and a side has found no allocator. */
  blind: boolean;
  changes: Change[];
  /** For each stack, the columns of DIFF_SITE. Those of unchanged places are past the changes. */
  sites: number[];
}

interface DiffData extends Nodes {
  kind: "diff";
  title: string;
  weight: string;
  counts: boolean;
  /** The parts then peaked at different moments, and must not be added up. */
  ofPeaks: boolean;
  /** Mapped and shared memory each have a part if they have changed. */
  coversMappings: boolean;
  sides: Coverage[];
  parts: DiffPart[];
}
