// Numbers and times in words.

export const count = (number) => number.toLocaleString("en");
export const firstLine = (text) => text.split("\n", 1)[0];
export const moment = (at) => (at ? new Date(typeof at === "number" ? at * 1000 : at).toLocaleString("sv") : "");
export const duration = (start, end) => (start ? seconds(Math.max(0, (end ?? Date.now() / 1000) - start)) : "");
export const isLive = ({ phase }) => phase === "Pending" || phase === "Running";
export const isCutOff = ({ reason }) => reason === "CutOff";
export const shortened = (text, length) => (text.length > length ? `${text.slice(0, length - 1)}…` : text);
export const sum = (numbers) => numbers.reduce((total, number) => total + number, 0);

export function seconds(amount) {
  if (amount < 1) return `${Math.round(amount * 1000)} ms`;
  if (amount < 60) return `${amount.toFixed(1)} s`;
  const minutes = Math.floor(amount / 60);
  return minutes < 60 ? `${minutes} min ${Math.floor(amount % 60)} s` : `${Math.floor(minutes / 60)} h ${minutes % 60} min`;
}

export function bytes(amount) {
  const power = Math.min(5, Math.floor(Math.log2(Math.max(1, amount)) / 10));
  return power ? `${(amount / 1024 ** power).toFixed(1)} ${"KMGTP"[power - 1]}iB` : `${amount} B`;
}

/** How a stage's instances stand, as in "998/1,000 done, 1 failed". Nothing, if it has only one. */
export function tally({ instances }) {
  const total = sum(Object.values(instances));
  if (total < 2) return "";
  const others = ["Running", "Failed", "Dropped"].filter((name) => instances[name]);
  const done = `${count((instances.Succeeded ?? 0) + (instances.Skipped ?? 0))}/${count(total)} done`;
  return [done, ...others.map((name) => `${count(instances[name])} ${name.toLowerCase()}`)].join(", ");
}
