// A report that is served follows its run. It asks for new figures each second. It also keeps one
// request open, over which memtrace sends the last figures as it ends.

const REFRESH_MS = 1000;
/** @type {Record<string, string>} */
const TROUBLES = {
  absent: "Not connected; trying again.",
  refused: "memtrace has restarted with a new token. Open its new address.",
  busy: "memtrace cannot answer now; trying again.",
  halted: "The run has ended; waiting for its last figures.",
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
    /** @type {EventSource | null} */
    this.end = null;
    this.awaitEnd();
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

  awaitEnd() {
    const end = (this.end = new EventSource(`page-end${location.search}`));
    end.addEventListener("halt", () => {
      this.trouble = "halted";
      this.update();
    });
    end.addEventListener("figures", ({ data }) => this.take(JSON.parse(data)));
    end.addEventListener("end", ({ data }) => {
      this.outcome = JSON.parse(data);
      this.update();
    });
    end.addEventListener("error", () => {
      end.close();
      this.end = null;
    });
  }

  /** Whether the figures now come over the open request, if at all. */
  isEnding() {
    return this.end !== null && (this.trouble === "halted" || this.outcome !== "");
  }

  async refresh() {
    const response = await fetch(`page-data${location.search}`).catch(() => null);
    const data = response?.ok ? await response.json().catch(() => null) : null;

    if (this.isEnding()) return;
    if (data) {
      this.outcome = "";
      this.take(data);
      if (!this.end) this.awaitEnd();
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
    const isWanted = !document.hidden && (!this.isPaused || !this.end) && !this.isEnding();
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
    const problem = outcome && trouble !== "refused" ? "" : TROUBLES[trouble];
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
