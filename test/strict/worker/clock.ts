// On Cloudflare the clock moves only after I/O (https://developers.cloudflare.com/workers/runtime-apis/performance/).
// Loading this module stops it. It then moves with each event, query, call to an object, timer, message and body read.
import { platform } from "./platform.ts";

export const realNow = Date.now.bind(Date);
export const realWait = scheduler.wait.bind(scheduler);

let frozenMs = realNow();

export function noteIo() {
  if (!platform.settings.clockIsHeld) frozenMs = realNow();
}

export function asIo<T>(work: PromiseLike<T>): Promise<T> {
  return Promise.resolve(work).finally(noteIo);
}

Date.now = () => frozenMs;
performance.now = () => frozenMs;
globalThis.Date = new Proxy(Date, {
  construct: (target, given, newTarget) => Reflect.construct(target, given.length > 0 ? given : [frozenMs], newTarget),
});

scheduler.wait = (...given) => asIo(realWait(...given));

for (const name of ["setTimeout", "setInterval"]) {
  const setTimer = globalThis[name].bind(globalThis);
  globalThis[name] = (callback, delayMs, ...given) =>
    setTimer(() => {
      noteIo();
      callback(...given);
    }, delayMs);
}

const { read } = ReadableStreamDefaultReader.prototype;
ReadableStreamDefaultReader.prototype.read = function () {
  return asIo(read.call(this));
};

const { accept } = WebSocket.prototype;
WebSocket.prototype.accept = function (...given) {
  for (const event of ["message", "close", "error"]) this.addEventListener(event, noteIo);
  return accept.apply(this, given);
};
