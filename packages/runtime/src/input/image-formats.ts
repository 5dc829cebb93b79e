import { gzipSync } from "node:zlib";

/** Enough of a file's start to tell its format. */
export const SIGNATURE_BYTES = 12;

interface Format {
  name: string;
  signature: RegExp;
  /** Walks the file's structure and decodes no pixels. It throws a `RangeError` if it runs off the end. */
  isSound(bytes: Buffer): boolean;
}

// Codex goes by the content, not by the file name or the media type, and reads only these formats.
const FORMATS: Format[] = [
  { name: "PNG", signature: /^89504e470d0a1a0a/, isSound: isSoundPng },
  { name: "JPEG", signature: /^ffd8ff/, isSound: isSoundJpeg },
  { name: "GIF", signature: /^474946383[79]61/, isSound: isSoundGif },
  { name: "WebP", signature: /^52494646.{8}57454250/, isSound: isSoundWebp },
];

export function formatOf(bytes: Buffer): Format | undefined {
  const start = bytes.toString("hex", 0, SIGNATURE_BYTES);
  return FORMATS.find(({ signature }) => signature.test(start));
}

/** Why Codex would drop an image with these bytes, worded to follow "The image". */
export function imageBytesProblem(bytes: Buffer): string | undefined {
  if (bytes.length === 0) return "is empty";
  const format = formatOf(bytes);
  if (!format) return "is not a PNG, JPEG, GIF or WebP image";
  try {
    if (format.isSound(bytes)) return undefined;
  } catch (error) {
    if (!(error instanceof RangeError)) throw error;
  }
  return `is a ${format.name} that is damaged or cut short`;
}

function isSoundPng(bytes: Buffer): boolean {
  let hasPixels = false;
  for (let at = 8; ; ) {
    const end = at + 8 + bytes.readUInt32BE(at);
    const type = bytes.toString("latin1", at + 4, at + 8);
    if (at === 8 && type !== "IHDR") return false;
    if (type === "IEND") return hasPixels;
    hasPixels ||= type === "IDAT";
    // A decoder skips a damaged chunk whose type starts in lower case.
    if (!/^[a-z]/.test(type) && bytes.readUInt32BE(end) !== crc32(bytes.subarray(at + 4, end))) return false;
    at = end + 4;
  }
}

/** `zlib.crc32` needs Node 20.15. A gzip stream ends with the same checksum. */
function crc32(bytes: Buffer): number {
  const stream = gzipSync(bytes, { level: 0, chunkSize: bytes.length + 1024 });
  return stream.readUInt32LE(stream.length - 8);
}

/** Codex takes a JPEG whose headers are whole, even if its pixels are not. */
function isSoundJpeg(bytes: Buffer): boolean {
  let hasFrame = false;
  for (let at = bytes.indexOf(0xff, 2); at >= 0; at = bytes.indexOf(0xff, at)) {
    const marker = bytes.readUInt8(++at);
    if (marker === 0xff || marker === 0) continue;
    at += 1 + bytes.readUInt16BE(at + 1);
    hasFrame ||= marker >= 0xc0 && marker <= 0xc2;
    if (marker === 0xda) return hasFrame && at < bytes.length;
  }
  return false;
}

/** Codex reads only the first frame. */
function isSoundGif(bytes: Buffer): boolean {
  const paletteSize = (flags: number): number => (flags & 0x80 ? 6 << (flags & 7) : 0);
  for (let at = 13 + paletteSize(bytes.readUInt8(10)); ; at++) {
    const isFrame = bytes[at] === 0x2c;
    if (!isFrame && bytes[at] !== 0x21) return false;
    at += isFrame ? 11 + paletteSize(bytes.readUInt8(at + 9)) : 2;
    while (bytes.readUInt8(at) > 0) at += 1 + bytes.readUInt8(at);
    if (isFrame) return true;
  }
}

function isSoundWebp(bytes: Buffer): boolean {
  // The stated size may count a last byte of padding, which some encoders leave out.
  return /^VP8[ LX]$/.test(bytes.toString("latin1", 12, 16)) && bytes.length >= 7 + bytes.readUInt32LE(4);
}
