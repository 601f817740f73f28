// A report that is served follows its run. The stream says when there is news.

const REDRAW_MS = 1000;
const RETRY_MS = 1000;

class LiveReport {
  /** @param {HTMLElement} main @param {ReportData} data */
  constructor(main, data) {
    this.main = main;
    this.connected = false;
    this.ended = false;
    this.paused = false;
    this.stale = false;
    this.status = el("span", { id: "status", role: "status" });
    this.toggle = button("", () => this.pause(!this.paused), { id: "pause" });
    this.control = el("span", { class: "live" }, this.status, this.toggle);
    this.report = this.draw(data, 0);
    // Redrawing would undo a zoom, a search or an open row.
    for (const type of ["pointerdown", "keydown"])
      main.addEventListener(type, ({ target }) => {
        const inHeader = target instanceof Element && target.closest("header");
        if (!inHeader) this.pause(true);
      });
    this.describe();
    this.connect();
    this.follow();
  }

  /** @param {ReportData} data @param {number} pid */
  draw(data, pid) {
    const report = new DumpReport(data, pid);
    const { scrollY } = window;
    const hadFocus = document.activeElement === this.toggle;
    this.main.style.minHeight = `${this.main.offsetHeight}px`;
    this.main.replaceChildren();
    fill(this.main, {}, report.parts());
    this.main.querySelector("header .spacer")?.after(this.control);
    setTitle(data.title);
    if (hadFocus) this.toggle.focus({ preventScroll: true });
    scrollTo(0, scrollY);
    return report;
  }

  describe() {
    const absence = this.ended ? "The run has ended" : "Not connected";
    const presence = this.paused ? "Paused" : "Live";
    this.status.textContent = this.connected ? presence : `${absence}; trying again`;
    this.status.className = this.connected ? "faint" : "warning";
    this.toggle.textContent = this.paused ? "Resume" : "Pause";
  }

  /** @param {boolean} paused */
  pause(paused) {
    this.paused = paused;
    this.describe();
  }

  connect() {
    const source = new EventSource(`events${location.search}`);
    /** @param {boolean} ended */
    const hangUp = (ended) => {
      source.close();
      this.connected = false;
      this.ended ||= ended;
      this.describe();
      setTimeout(() => this.connect(), RETRY_MS);
    };
    source.addEventListener("update", () => {
      this.stale = true;
      if (this.connected) return;
      this.connected = true;
      this.ended = false;
      this.describe();
    });
    source.addEventListener("end", () => hangUp(true));
    source.addEventListener("error", () => hangUp(false));
  }

  isBusy() {
    return this.paused || document.hidden || document.activeElement instanceof HTMLSelectElement;
  }

  async refresh() {
    this.stale = false;
    const data = await fetch(`page-data${location.search}`)
      .then((response) => response.json())
      .catch(() => null);
    if (data && !this.isBusy()) this.report = this.draw(data, this.report.chosenPid());
  }

  /** A large report is redrawn less often. */
  async follow() {
    const start = performance.now();
    if (this.stale && this.connected && !this.isBusy()) await this.refresh();
    setTimeout(() => this.follow(), Math.max(REDRAW_MS, 3 * (performance.now() - start)));
  }
}
