// The runtime checks every form, and names what is wrong by its argument. A person knows the label.

/** @typedef {{ path: (string | number)[], message: string }} Problem */

/**
 * Only those labels that are not the argument's own name.
 * @type {{ [Op in keyof Feed.Operations]?: { [Name in keyof Feed.Operations[Op]["args"]]?: string } }}
 */
const LABELS = {
  "handoff.want": { turns: "/handoff" },
  "mail.send": { text: "Message" },
  "page.search_output": { text: "Search" },
  "store.search": { text: "Search" },
  "task.create": { task: "Name" },
  "task.reference": { paths: "Path" },
  "team.send": { text: "Message" },
};

/** One sentence for each wrong field. @param {keyof Feed.Operations} op @param {Problem[]} problems */
export function byLabel(op, problems) {
  const labels = /** @type {Record<string, string>} */ (LABELS[op] ?? {});
  const said = new Map();
  for (const { path, message } of problems) {
    const name = String(path[0] ?? "request");
    const label = labels[name] ?? name[0].toUpperCase() + name.slice(1).replaceAll("_", " ");
    // An argument that takes several forms has a problem for each, and the first is the usual form.
    if (!said.has(label)) said.set(label, `${label}: ${message}.`);
  }
  return [...said.values()].join(" ");
}
