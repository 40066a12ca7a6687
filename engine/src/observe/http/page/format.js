// Numbers, times and ages as the page writes them. Times are in Unix milliseconds.

const STALE_MILLIS = 10 * 60 * 1000;
const CLOCK_TOLERANCE_MILLIS = 5000;
const UNITS = [
  ["years", 365 * 86400],
  ["days", 86400],
  ["h", 3600],
  ["min", 60],
];

export function number(value) {
  return value.toLocaleString("en", { maximumFractionDigits: 2 });
}

export function counted(count, noun) {
  return `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
}

export function duration(millis) {
  const seconds = Math.max(millis, 0) / 1000;
  const [unit, length] = UNITS.find(([, length]) => seconds >= 2 * length) ?? ["s", 1];
  return `${number(Math.floor(seconds / length))} ${unit}`;
}

export function age(time, now) {
  if (time > now + CLOCK_TOLERANCE_MILLIS) {
    return `${duration(time - now)} in the future`;
  }
  return `${duration(now - time)} ago`;
}

export function utc(time) {
  const text = new Date(time).toJSON() ?? "";
  return text.replace("T", " ").replace(/\.\d+Z/, " UTC");
}

export function trackAge(track, now) {
  return age(track.time ?? track.received, now);
}

// A time in the future says nothing of an event's age, so its arrival counts.
export function isStale(track, now) {
  return now - Math.min(track.time ?? Infinity, track.received) > STALE_MILLIS;
}
