// Numbers and times in words. What is not known is a dash.

export const dash = "–";
const ifKnown = (format) => (value) => ((value ?? null) === null ? dash : format(value));
const grouped = new Intl.NumberFormat("en-US", { maximumFractionDigits: 3 });
const rounded = new Intl.NumberFormat("en-US", { maximumSignificantDigits: 3 });
const compact =
  new Intl.NumberFormat("en-US", { notation: "compact", maximumSignificantDigits: 3 });
const two = (number) => String(number).padStart(2, "0");

export const count = ifKnown(grouped.format);
export const brief = ifKnown((value) => (Math.abs(value) < 1e4 ? rounded : compact).format(value));
export const rate = ifKnown((value) => `${brief(value < 0.001 ? 0 : value)}/s`);
export const percent = ifKnown((part) => `${Math.floor(part * 100 + 1e-9)}%`);
export const millis = ifKnown((ms) => `${rounded.format(ms)} ms`);
export const counted = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;

export const bytes = ifKnown((amount) => {
  const units = ["B", "KiB", "MiB", "GiB", "TiB", "PiB"];
  const power = Math.min(units.length - 1, Math.floor(Math.log2(Math.max(1, amount)) / 10));
  return `${rounded.format(amount / 1024 ** power)} ${units[power]}`;
});

export const span = ifKnown((seconds) => {
  if (seconds > 0 && seconds < 0.001) return "< 1 ms";
  if (seconds > 0 && seconds < 1) return millis(seconds * 1000);
  if (seconds < 10) return `${Number(seconds.toFixed(1))} s`;
  const whole = Math.round(seconds);
  const [minutes, hours] = [Math.floor(whole / 60), Math.floor(whole / 3600)];
  if (whole < 60) return `${whole} s`;
  if (minutes < 60) return `${minutes}m ${two(whole % 60)}s`;
  if (hours < 24) return `${hours}h ${two(minutes % 60)}m`;
  return `${count(Math.floor(hours / 24))}d ${two(hours % 24)}h`;
});

export function timeOfDay(ms) {
  const time = new Date(ms);
  return [time.getHours(), time.getMinutes(), time.getSeconds()].map(two).join(":");
}

export function date(ms) {
  const time = new Date(ms);
  return [time.getFullYear(), time.getMonth() + 1, time.getDate()].map(two).join("-");
}

// With its date, unless that is today's.
export const moment = ifKnown((ms) =>
  date(ms) === date(Date.now()) ? timeOfDay(ms) : `${date(ms)} ${timeOfDay(ms)}`);
