// A report that is served follows its run: it asks for new figures each second, until run-end.js
// brings the last ones.

const REFRESH_MS = 1000;
const PATIENCE_MS = 5000;
const GIVE_UP_MS = 120000;
/** @type {Record<string, string>} */
const TROUBLES = {
  absent: "Not connected; trying again.",
  refused: "memtrace has restarted with a new token. Open its new address.",
  busy: "memtrace cannot answer now; trying again.",
  silent: "memtrace has not answered yet; waiting.",
  halted: "The last figures of the run have not arrived yet.",
  cut: "The last figures of the run never arrived.",
};

class LiveReport {
  /** @param {ReportData} data @param {() => void} redraw */
  constructor(data, redraw) {
    this.redraw = redraw;
    /** The newest figures, which are not shown while the page is paused. */
    this.latest = { profile: new Profile(data), time: new Date() };
    this.shown = this.latest;
    this.isPaused = false;
    /** A key of TROUBLES, or "" while all is well. */
    this.trouble = "";
    /** Once the run has ended, where its dump is. */
    this.outcome = "";
    this.end = new RunEnd((event, json) => this.hear(event, json));
    setTimeout(() => this.follow(), REFRESH_MS);
  }

  /** @param {ReportData} data */
  take(data) {
    // Another version's figures need that version's page.
    if (data.version !== this.latest.profile.data.version) return location.reload();
    this.latest = { profile: new Profile(data), time: new Date() };
    this.trouble = "";
  }

  update() {
    this.latest.profile.isStale = this.trouble !== "" || this.outcome !== "";
    if (!this.isPaused) this.shown = this.latest;
    this.redraw();
  }

  /** @param {string} event @param {string} json */
  hear(event, json) {
    if (event === "halt") this.trouble = "halted";
    else if (event === "end") this.outcome = JSON.parse(json);
    else if (event === "figures") this.take(JSON.parse(json));
    else if (this.trouble === "halted") this.trouble = "cut";
    this.update();
  }

  /** Whether the figures now come with the run's end, if at all. */
  isEnding() {
    return this.end.isOpen && (this.trouble === "halted" || this.outcome !== "");
  }

  async refresh() {
    const impatience = setTimeout(() => {
      if (this.isEnding()) return;
      if (!this.outcome) this.trouble ||= "silent";
      this.update();
    }, PATIENCE_MS);
    const signal = AbortSignal.timeout(GIVE_UP_MS);
    const response = await fetch(`page-data${location.search}`, { signal }).catch(() => null);
    const data = response?.ok ? await response.json().catch(() => null) : null;

    clearTimeout(impatience);
    if (this.isEnding()) return;
    if (data) {
      this.outcome = "";
      this.take(data);
      if (!this.end.isOpen) this.end.open();
    } else if (response?.status === 401) {
      this.trouble = "refused";
    } else if (!this.outcome) {
      this.trouble = response?.status === 503 ? "busy" : "absent";
    }
    this.update();
  }

  /** A large report is asked for less often. */
  async follow() {
    const start = performance.now();
    const isWanted = !document.hidden && (!this.isPaused || !this.end.isOpen) && !this.isEnding();
    try {
      if (isWanted) await this.refresh();
    } finally {
      setTimeout(() => this.follow(), Math.max(REFRESH_MS, 3 * (performance.now() - start)));
    }
  }

  /** How the run has ended, as in "srv: exit status 3. The dump is in /tmp/srv.json". */
  endWords() {
    const { profile } = this.latest;
    const leader = leadingProcess(profile.processes);
    const state = leader?.running ? "no longer traced" : leader?.ending;
    const ending = leader ? `${processName(leader)}: ${state}. ` : "";
    return `The run has ended. ${ending}${visible(this.outcome)}`;
  }

  bar() {
    const { isPaused, trouble, outcome } = this;
    const problem = TROUBLES[trouble];
    const age = `The figures are from ${this.shown.time.toLocaleTimeString()}.`;
    const words = [
      isPaused && "Paused.",
      problem,
      (isPaused || trouble) && age,
      outcome && this.endWords(),
    ].filter(Boolean);
    const state = isPaused || problem ? "held" : outcome ? "ended" : "running";
    const toggle = () => {
      this.isPaused = !isPaused;
      this.update();
    };
    return el(
      "div",
      { id: "live", class: state },
      el("p", { id: "status", role: "status" }, words.join(" ") || "Live"),
      button(isPaused ? "Resume" : "Pause", toggle, { id: "pause" }),
    );
  }

  parts() {
    return [this.bar(), ...reportParts(this.shown.profile)];
  }
}
