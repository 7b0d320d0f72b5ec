// Numbers and names as text, written as the text report writes them.

// Control characters are spelled out: they are invisible, or can reorder what is around them.
function printable(text) {
  return String(text).replace(
    /[\p{Cc}\p{Cf}\p{Zl}\p{Zp}\p{Noncharacter_Code_Point}]/gu,
    (character) => {
      const code = character.codePointAt(0);
      return code < 256 ? `\\x${code.toString(16).padStart(2, "0")}` : `\\u{${code.toString(16)}}`;
    },
  );
}

function countText(value) {
  return value >= 10 ? Math.round(value).toLocaleString("en-US") : String(+value.toPrecision(2));
}

function scaledText(value, base, units) {
  let unit = 0;
  for (; value >= base && unit + 1 < units.length; unit++) value /= base;
  if (value < 1) return `${countText(value)} ${units[unit]}`;
  return `${value.toFixed(value >= 100 || Number.isInteger(value) ? 0 : 1)} ${units[unit]}`;
}

const bytesText = (bytes) => scaledText(bytes, 1024, ["B", "KB", "MB", "GB", "TB"]);
const flopsText = (flops) =>
  scaledText(flops, 1000, ["FLOP", "kFLOP", "MFLOP", "GFLOP", "TFLOP", "PFLOP"]);
const timeText = (ns) => scaledText(ns, 1000, ["ns", "µs", "ms", "s"]);
const millisecondsText = (ms) => timeText(ms * 1e6);
const shareText = (share) => `${countText(100 * share)}%`;
const plural = (count, noun) => `${countText(count)} ${noun}${count === 1 ? "" : "s"}`;
const signed = (change, text) => (change < 0 ? "−" : "+") + text(Math.abs(change));
const ranksText = (list) => `${/[,-]/.test(list) ? "ranks" : "rank"} ${list}`;
const fileText = ({ file, line }) => (line ? `${file}:${line}` : file);
const withoutLocals = (name) => name.split("<locals>.").at(-1);

const sum = (values) => values.reduce((total, value) => total + value, 0);
const largest = (values) => values.reduce((most, value) => Math.max(most, value), 0);

// What a chart can show, by its name in the data.
const MEASURES = {
  syncs: { label: "Syncs", text: countText },
  blocked_ns: { label: "Blocked time", text: timeText },
  copied_bytes: { label: "Bytes copied", text: bytesText },
  collective_bytes: { label: "Collective bytes", text: bytesText },
  launches: { label: "Launches", text: countText },
  tensor_bytes: { label: "Bytes allocated", text: bytesText },
  host_allocs: { label: "Host mallocs", text: countText },
  step_ns: { label: "Step time", text: timeText },
  h2d_copies: { label: "Copies to GPU", text: countText },
  d2h_copies: { label: "Copies from GPU", text: countText },
  collectives: { label: "Collectives", text: countText },
  cross_host_bytes: { label: "Across hosts", text: bytesText },
  peak_bytes: { label: "Peak memory", text: bytesText },
};
