// The live connection. It resumes from its cursor, so a reconnect misses nothing.

import { query } from "./common.js";

// The daemon speaks every 25 s. Longer silence is a connection that died in sleep.
const SILENCE_MS = 60_000;
const LONGEST_PAUSE_MS = 5_000;

/** Follow the log under some filters, and return a function that stops it. */
export function follow(filters, { onUpdate, onLost }) {
  let socket, timer, cursor;
  let pause = 250;

  function hangUp() {
    clearTimeout(timer);
    socket.onmessage = socket.onclose = null;
    socket.close();
  }

  function lose() {
    hangUp();
    timer = setTimeout(connect, pause);
    pause = Math.min(pause * 2, LONGEST_PAUSE_MS);
    onLost();
  }

  function connect() {
    const origin = location.origin.replace("http", "ws");
    socket = new WebSocket(`${origin}/api/live?${query({ ...filters, cursor })}`);
    timer = setTimeout(lose, SILENCE_MS);
    socket.onclose = lose;
    socket.onmessage = ({ data }) => {
      const update = JSON.parse(data);
      const first = cursor === undefined;
      clearTimeout(timer);
      timer = setTimeout(lose, SILENCE_MS);
      [cursor, pause] = [String(update.cursor), 250];
      onUpdate(update, first);
    };
  }

  connect();
  return hangUp;
}
