// The request over which memtrace tells of the end of its run. A browser allows only six requests to
// one address at a time, so one tab keeps it open, and passes on what it hears to the others.

class RunEnd {
  /** @param {(event: string, json: string) => void} hear gets "halt", "end", "figures" and "closed" */
  constructor(hear) {
    this.hear = hear;
    /** @type {EventSource | null} */
    this.source = null;
    /** When this tab's request was opened. The tab with the latest one keeps it. */
    this.since = 0;
    this.isOpenElsewhere = false;
    this.tabs = new BroadcastChannel(`memtrace${location.search}`);
    this.tabs.onmessage = ({ data: [event, value] }) => this.receive(event, value);

    // A tab that is not in front may be put to sleep at any time.
    document.addEventListener("visibilitychange", () => {
      if (!document.hidden && this.isOpenElsewhere) this.open();
    });
    addEventListener("pagehide", () => this.since && this.tabs.postMessage(["leaving"]));
    this.open();
  }

  get isOpen() {
    return this.source !== null || this.isOpenElsewhere;
  }

  open() {
    if (this.source) return;
    const source = (this.source = new EventSource(`page-end${location.search}`));

    source.onopen = () => {
      this.since = Date.now() + Math.random();
      this.isOpenElsewhere = false;
      this.tabs.postMessage(["opened", this.since]);
    };
    for (const event of ["halt", "end", "figures"])
      source.addEventListener(event, ({ data }) => this.share(event, data));
    source.onerror = () => {
      const wasOpen = this.since > 0;
      this.close();
      if (wasOpen) this.share("closed", "");
    };
  }

  close() {
    this.source?.close();
    this.source = null;
    this.since = 0;
  }

  /** @param {string} event @param {string} json */
  share(event, json) {
    this.tabs.postMessage([event, json]);
    this.hear(event, json);
  }

  /** From another tab. @param {string} event @param {any} value */
  receive(event, value) {
    if (event === "opened") {
      this.isOpenElsewhere = value > this.since;
      if (this.isOpenElsewhere) this.close();
    } else if (event === "leaving") {
      this.isOpenElsewhere = false;
      this.open();
    } else if (!this.since) {
      this.isOpenElsewhere = event !== "closed";
      this.hear(event, value);
    }
  }
}
