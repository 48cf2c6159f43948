// Numbers and times as people read them. Times are in the zone in which the service counts days.

const whole = new Intl.NumberFormat("en");
const compact = new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 1 });
const days = new Intl.DateTimeFormat("en-GB", { timeZone: "UTC", dateStyle: "medium" });
let times = timeFormat("UTC");

export const NOTHING = "–";

export function setTimeZone(zone) {
  times = timeFormat(zone);
}

function timeFormat(timeZone) {
  // Swedish dates are ISO 8601's: 2030-01-31 14:05:09.
  return new Intl.DateTimeFormat("sv", { timeZone, dateStyle: "short", timeStyle: "medium" });
}

export const count = (number) => (number === null ? NOTHING : whole.format(number));
export const brief = (number) => compact.format(number);
export const percent = (share) => (share === null ? NOTHING : `${Math.round(share * 100)}%`);
export const plural = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;
export const capital = (text) => text.charAt(0).toUpperCase() + text.slice(1);

// As the service's `score_text`. Cut, not rounded: 0.4996 is under the threshold and must not read as 0.500.
export const score = (value) => value.toFixed(12).slice(0, 5);

const SIZE_UNITS = ["kB", "MB", "GB", "TB"];

export function size(bytes) {
  if (bytes === null) return NOTHING;
  const power = Math.min(Math.floor(Math.log10(bytes) / 3), SIZE_UNITS.length);
  return power > 0
    ? `${(bytes / 1000 ** power).toFixed(1)} ${SIZE_UNITS[power - 1]}`
    : plural(bytes, "byte");
}

export const longDay = (day) => days.format(new Date(day));
export const moment = (time) => (time ? times.format(new Date(time)) : NOTHING);
export const clock = (time) => moment(time).slice(-8);
