// Numbers and times, in the browser's language and the chosen time zone.

export const count = new Intl.NumberFormat().format;
export const signed = new Intl.NumberFormat(undefined, { signDisplay: "exceptZero" }).format;
export const shortCount = new Intl.NumberFormat(undefined, { notation: "compact", maximumFractionDigits: 1 }).format;
export const percent = new Intl.NumberFormat(undefined, { style: "percent" }).format;
export const growth = new Intl.NumberFormat(undefined, { style: "percent", signDisplay: "exceptZero" }).format;

/** @param {number} n @param {string} noun */
export const plural = (n, noun) => `${count(n)} ${noun}${n === 1 ? "" : "s"}`;

/** @param {string} text */
const fold = (text) => text.normalize("NFKC").toLowerCase();

/** Whether an id holds a text that was searched for, in any case or width. @param {string} id @param {string} text */
export const holds = (id, text) => fold(id).includes(fold(text));

/** @param {string} timeZone */
export function timesIn(timeZone) {
  /** @param {Intl.DateTimeFormatOptions} options */
  const dates = (options) => new Intl.DateTimeFormat(undefined, { ...options, timeZone }).format;
  const day = /** @type {const} */ ({ month: "short", day: "numeric" });
  const clock = /** @type {const} */ ({ hour: "numeric", minute: "2-digit" });
  const hours = new Intl.DateTimeFormat("en", { hour: "numeric", hourCycle: "h23", timeZone }).format;
  const [date, moment] = [dates({ ...day, year: "numeric" }), dates({ ...day, year: "numeric", ...clock })];
  const startsDay = (/** @type {Date} */ time) => date(time) !== date(time.getTime() - 1);
  return {
    clock: dates(clock),
    day: dates(day),
    date,
    fullDay: dates({ ...day, weekday: "short", year: "numeric" }),
    fullHour: dates({ ...day, weekday: "short", ...clock }),
    moment,
    /** By its first and last day, if it is of whole days. @param {Date} from @param {Date} to */
    span: (from, to) => (startsDay(from) && startsDay(to) ? `${date(from)} to ${date(to.getTime() - 1)}` : `${moment(from)} to ${moment(to)}`),
    /** From 0 to 23. @param {Date} time */
    hour: (time) => Number(hours(time)),
  };
}
