// How old the page's news of another device is.

import { relative, t } from "./language.js";
import { createContext, useContext } from "./vendor/preact.js";

export const Peers = createContext([]);

/** Return `{ isAway, age }` for the device of an address. Neither is set for this device. */
export function useHeard(address) {
  const peer = useContext(Peers).find(({ name }) => name === address?.split("/")[0]);
  if (!peer) return {};
  const { name: device, last_seen: seen, awake, stopped } = peer;
  if (!seen) return { isAway: true, age: t("{device} has never been heard from", { device }) };
  const values = { device, when: relative(seen) };
  if (awake) return { age: t("heard {when}", values) };
  return { isAway: true, age: stopped ? t("as last heard {when}: {device} is stopped", values) : t("as last heard {when}: {device} is asleep or off", values) };
}
