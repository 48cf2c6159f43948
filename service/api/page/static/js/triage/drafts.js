// What an analyst has typed or decided, until the service holds it. It outlives the tab.
//
// A draft is `{note, verdict, problem}`, each optional: `problem` says why `verdict` is not saved.

export class Drafts {
  #prefix;

  constructor(analyst) {
    this.#prefix = `urlsift.draft.${analyst}.`;
  }

  get(id) {
    return JSON.parse(localStorage.getItem(this.#prefix + id)) ?? {};
  }

  /** Changes some of a draft's fields. One that is set to undefined is removed. */
  set(id, fields) {
    const draft = JSON.stringify({ ...this.get(id), ...fields });
    if (draft === "{}") localStorage.removeItem(this.#prefix + id);
    else localStorage.setItem(this.#prefix + id, draft);
  }
}
