// Packs a folder as an uncompressed zip, which is how the server takes one. The files stay on disk until it is sent.

const MOST_BYTES = 2 ** 32 - 1;
const MOST_MEMBERS = 2 ** 16 - 1;
const VERSION = 20;
const NAMES_ARE_UTF8 = 0x800;
const FIRST_DAY = 0x21;

const CRC_TABLE = Uint32Array.from({ length: 256 }, (_, byte) => {
  let value = byte;
  for (let bit = 0; bit < 8; bit++) value = value & 1 ? 0xedb88320 ^ (value >>> 1) : value >>> 1;
  return value;
});

function crc32(bytes) {
  let value = ~0;
  for (let at = 0; at < bytes.length; at++) value = CRC_TABLE[(value ^ bytes[at]) & 0xff] ^ (value >>> 8);
  return ~value >>> 0;
}

const short = (value) => [value & 0xff, (value >>> 8) & 0xff];
const long = (value) => [...short(value), ...short(value >>> 16)];
const record = (...fields) => Uint8Array.from(fields.flat());

export async function zipped({ name, members }, { signal, say }) {
  const tooLarge = new Error(`${name} holds over 65,535 files or 4 GiB. Zip it yourself, and choose the zip.`);
  const bytes = members.reduce((sum, { file }) => sum + (file?.size ?? 0), 0);
  if (members.length > MOST_MEMBERS || bytes > MOST_BYTES) throw tooLarge;
  const parts = [];
  const directory = [];
  let offset = 0;
  for (const [place, { path, file = new Blob() }] of members.entries()) {
    signal.throwIfAborted();
    say(`Packing ${name}…`, place / members.length);
    const written = new TextEncoder().encode(path);
    const checksum = crc32(new Uint8Array(await file.arrayBuffer()));
    const sizes = [long(file.size), long(file.size), short(written.length), short(0)].flat();
    const shared = [short(VERSION), short(NAMES_ARE_UTF8), long(0), short(FIRST_DAY), long(checksum), sizes].flat();
    const header = record(long(0x04034b50), shared);
    parts.push(header, written, file);
    directory.push(record(long(0x02014b50), short(VERSION), shared, Array(10).fill(0), long(offset)), written);
    offset += header.length + written.length + file.size;
  }
  if (offset > MOST_BYTES) throw tooLarge;
  const listing = new Blob(directory);
  const count = short(members.length);
  const end = record(long(0x06054b50), long(0), count, count, long(listing.size), long(offset), short(0));
  return new File([...parts, listing, end], `${name}.zip`);
}
