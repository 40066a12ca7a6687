// Asks the process that serves this page. Paths are relative, so that a proxy may put the page under any prefix.

const TIMEOUT_MILLIS = 5000;
// Two processes may stand behind one proxy, under different paths.
const TOKEN_KEY = `geosluice token ${location.pathname}`;

export function token() {
  return sessionStorage.getItem(TOKEN_KEY) ?? "";
}

// It lasts as long as the browser's tab.
export function setToken(text) {
  sessionStorage.setItem(TOKEN_KEY, text.trim());
}

// A header is made of bytes, and fetch refuses any character that is not one.
function asHeader(text) {
  const printable = text.replace(/\p{Cc}/gu, "");
  return Array.from(new TextEncoder().encode(printable), (byte) => String.fromCharCode(byte)).join("");
}

export async function get(path) {
  const response = await fetch(path, {
    headers: { "X-Geosluice-Token": asHeader(token()) },
    signal: AbortSignal.timeout(TIMEOUT_MILLIS),
  });
  if (!response.ok) {
    throw new Error(`HTTP ${response.status}`);
  }
  return response.json();
}
