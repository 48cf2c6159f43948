// Calendar days, written as 2030-01-31. They have no zone: the service has already applied its own.

const DAY_MS = 24 * 3600 * 1000;

export const addDays = (day, days) => dayAt(Date.parse(day) + days * DAY_MS);
export const isDay = (text) => dayAt(Date.parse(text)) === text;

/** The day that a finding's id names, if it is one. */
export function dayOfFinding(id) {
  const day = id?.replace(/^(\d{4})(\d\d)(\d\d)-.*/, "$1-$2-$3");
  return isDay(day ?? "") ? day : null;
}

const dayAt = (time) => new Date(time).toJSON()?.slice(0, 10);
