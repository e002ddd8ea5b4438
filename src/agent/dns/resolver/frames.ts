// Over TCP, each message has its length before it.
import type { Socket } from "node:net";

const LENGTH_BYTES = 2;

export function framed(message: Buffer): Buffer {
  const length = Buffer.alloc(LENGTH_BYTES);
  length.writeUInt16BE(message.length);
  return Buffer.concat([length, message]);
}

export function onFrame(socket: Socket, take: (message: Buffer) => void): void {
  let buffered = Buffer.alloc(0);
  socket.on("data", (chunk) => {
    buffered = Buffer.concat([buffered, chunk]);
    while (buffered.length >= LENGTH_BYTES) {
      const end = LENGTH_BYTES + buffered.readUInt16BE();
      if (buffered.length < end) return;
      take(buffered.subarray(LENGTH_BYTES, end));
      buffered = buffered.subarray(end);
    }
  });
}
