// Numbers, times and statuses as short text.

export const words = (state) => state.replace("_", " ");
export const count = (n) => n.toLocaleString("en");

export function number(value, digits = 5) {
  if (value === null || value === undefined) return "–";
  const rounded = Number(value.toPrecision(digits));
  const size = Math.abs(rounded);
  const isPlain = size === 0 || (size >= 1e-4 && size < 10 ** Math.max(digits, 7));
  return minus(isPlain ? String(rounded) : rounded.toExponential());
}

const minus = (text) => text.replaceAll("-", "−");

// The value down to the second digit of its standard error, and that error.
export function estimate(value, stderr) {
  if (!value || !stderr || stderr < Math.abs(value) * 1e-12) return [number(value, 6), ""];
  const place = Math.floor(Math.log10(stderr)) - 1;
  if (place >= -8 && place <= 0 && Math.abs(value) < 1e10) {
    return [minus(value.toFixed(-place)), `± ${stderr.toFixed(-place)}`];
  }
  const digits = Math.floor(Math.log10(Math.abs(value))) - place + 1;
  return [number(value, Math.max(digits, 2)), `± ${number(stderr, 2)}`];
}

// Times from 1973 to 5138 are taken for dates; others count from a start of their own.
export const isEpoch = (t) => t > 1e8 && t < 1e11;

// As 2027-01-02 15:04:05.678, in the browser's time zone.
export function localDate(t) {
  const shift = new Date(t * 1000).getTimezoneOffset() * 60;
  return new Date(Math.round((t - shift) * 1000)).toISOString().slice(0, -1).replace("T", " ");
}

export const moment = (t) => (isEpoch(t) ? localDate(t).slice(0, -4) : `t = ${minus(t.toFixed(1))} s`);
