// A WebSocket that comes back by itself.

// The daemon speaks every 10 s. Longer silence is a connection that died in sleep.
const SILENCE_MS = 30_000;
const LONGEST_PAUSE_MS = 5_000;

/** Follow the path that `path()` gives at each connection, and return a function that stops. */
export function follow(path, { onMessage, onLost }) {
  let socket, timer;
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
    socket = new WebSocket(location.origin.replace("http", "ws") + path());
    timer = setTimeout(lose, SILENCE_MS);
    socket.onclose = lose;
    socket.onmessage = ({ data }) => {
      clearTimeout(timer);
      timer = setTimeout(lose, SILENCE_MS);
      pause = 250;
      onMessage(JSON.parse(data));
    };
  }

  connect();
  return hangUp;
}
