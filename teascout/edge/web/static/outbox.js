// A walk's photos. Each is stored on the phone before it is sent, and its answer then replaces it.

import { api, randomId } from "./common.js";

const KEPT_S = 12 * 3600; // an answer; a photo that waits is kept until it is sent
const PATIENCE_S = 90; // the first photo waits for the model to load
const LONGEST_PAUSE_S = 15;
const PHOTOS_FAULT = [400, 413]; // any other refusal is the device's, and may pass

const finished = (request) =>
  new Promise((done, fail) => {
    request.onsuccess = request.oncomplete = () => done(request.result);
    request.onerror = request.onabort = () => fail(request.error);
  });

export class Outbox {
  photos = []; // each has an `answer`, a `refusal`, or a `file` that waits
  fault = null; // why the last try failed
  share = 0; // of the photo on its way

  /** Every hotspot has the same address, so each `site` has a store of its own. */
  constructor(site, changed) {
    const opening = indexedDB.open(`walk ${site}`);
    opening.onupgradeneeded = () => opening.result.createObjectStore("photos", { keyPath: "id" });
    this.opened = finished(opening);
    this.changed = changed;
  }

  get waiting() {
    return this.photos.filter((photo) => photo.file);
  }

  async add(files, query) {
    const added = files.map((file, index) => ({
      id: randomId(), order: Date.now() + index / files.length, name: file.name, query, file,
    }));
    const stored = await this.#store((photos) => added.forEach((photo) => photos.put(photo)));
    this.photos.push(...added.map((photo) => ({ ...photo, stored })));
    this.changed();
    this.hurry();
  }

  async discardWaiting() {
    const unwanted = this.waiting;
    this.photos = this.photos.filter((photo) => !photo.file);
    this.fault = null;
    await this.#store((photos) => unwanted.forEach((photo) => photos.delete(photo.id)));
    this.changed();
  }

  hurry() {}

  /** Sends for ever. The device knows a photo by its content, so no retry can double one. */
  async run() {
    await this.#restore();
    for (let failures = 0; ; failures = this.fault ? failures + 1 : 0) {
      // One that the device always fails on must not hold up the rest.
      const [photo] = this.waiting.sort((a, b) => (a.failures ?? 0) - (b.failures ?? 0));
      if (photo) await this.#send(photo);
      this.changed();
      if (this.fault || !this.waiting.length) {
        await new Promise((done) => {
          this.hurry = done;
          if (this.fault) setTimeout(done, 1000 * Math.min(2 ** failures, LONGEST_PAUSE_S));
        });
      }
    }
  }

  async #send(photo) {
    const onProgress = (share) => {
      this.share = share;
      this.changed();
    };
    const { path, ...query } = photo.query;
    const how = { method: "POST", body: photo.file, patienceS: PATIENCE_S, onProgress };
    onProgress(0);
    // The stored copy: a browser cannot read a picked file that was since changed or deleted.
    await this.#store(async (photos) => {
      how.body = (await finished(photos.get(photo.id)))?.file ?? how.body;
    });
    try {
      photo.answer = await api(path, { ...query, name: photo.name }, how);
    } catch (error) {
      if (!PHOTOS_FAULT.includes(error.status)) {
        photo.failures = (photo.failures ?? 0) + 1;
        this.fault = this.waiting.length ? error : null;
        return;
      }
      photo.refusal = error.message;
    }
    Object.assign(photo, { file: null, order: Date.now() });
    this.fault = null;
    await this.#store((photos) => photos.put(photo));
  }

  async #restore() {
    await this.#store(async (photos) => {
      for (const photo of await finished(photos.getAll())) {
        if (photo.file || Date.now() - photo.order < 1000 * KEPT_S) {
          this.photos.push({ ...photo, stored: true });
        } else photos.delete(photo.id);
      }
    });
    this.photos.sort((a, b) => a.order - b.order);
  }

  /** Whether it worked. A phone that is full, or stores nothing, still sends while the page is open. */
  async #store(change) {
    try {
      const transaction = (await this.opened).transaction("photos", "readwrite");
      await Promise.all([change(transaction.objectStore("photos")), finished(transaction)]);
      return true;
    } catch {
      return false;
    }
  }
}
