// The page's words and times, in the owner's language.

import words from "./words.js";

export const { language } = words;
// The browser's own region decides how a date is written, if it has the same language.
export const locale = navigator.languages.find((each) => each.startsWith(language)) ?? language;

const catalogue = new Map(Object.entries(words.catalogue));
const distance = new Intl.RelativeTimeFormat(locale, { style: "narrow" });
const UNITS = [["minute", 60, 60], ["hour", 3600, 36], ["day", 86_400, Infinity]];

/** Translate one literal sentence, and fill in its `{name}`s. */
export function t(english, values = {}) {
  return translated(english).replace(/\{(\w+)\}/g, (_, name) => values[name]);
}

/** Translate one of relay's phrases that has come from the daemon. */
export const translated = (phrase) => catalogue.get(phrase) || phrase;

export const number = (value) => value.toLocaleString(locale);

export const percent = (value) => (value / 100).toLocaleString(locale, { style: "percent" });

export const dated = (time, options) => new Date(time).toLocaleString(locale, { hourCycle: "h23", ...options });

/** Return the time of day, with the date unless that is today's. */
export function clock(time) {
  const isToday = new Date(time).toDateString() === new Date().toDateString();
  return dated(time, { ...(!isToday && { month: "short", day: "numeric" }), hour: "2-digit", minute: "2-digit" });
}

/** Say how far off a time is, to the nearest unit: `5m ago`, `in 3h`. */
export function relative(time) {
  const seconds = (new Date(time) - Date.now()) / 1000;
  if (Math.abs(seconds) < 45) return seconds > 5 ? t("soon") : t("just now");
  const [unit, size] = UNITS.find(([, length, most]) => Math.round(Math.abs(seconds) / length) < most);
  return distance.format(Math.round(seconds / size), unit);
}

export const duration = (count, unit) => count.toLocaleString(locale, { style: "unit", unit, unitDisplay: "long" });
