package otlp

import (
	"bytes"
	"errors"
	"io"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/snappy"
	"github.com/klauspost/compress/zstd"
)

// decompressors are by the names that senders use in both transports. Each stops past maxBytes.
var decompressors = map[string]func(into *bytes.Buffer, from *bufferedBody, maxBytes int) error{
	"": fromPlain, "identity": fromPlain, "gzip": fromGzip, "zstd": fromZstd, "snappy": fromSnappy, "x-snappy-framed": fromSnappy,
}

func copyAtMost(into *bytes.Buffer, from io.Reader, maxBytes int) error {
	n, err := into.ReadFrom(io.LimitReader(from, int64(maxBytes)+1))
	if n > int64(maxBytes) {
		return errTooLarge
	}
	return err
}

func fromPlain(into *bytes.Buffer, from *bufferedBody, maxBytes int) error {
	into.Grow(from.size + bytes.MinRead)
	return copyAtMost(into, from.reader(), maxBytes)
}

func fromGzip(into *bytes.Buffer, from *bufferedBody, maxBytes int) error {
	plain, err := gzip.NewReader(from.reader())
	if err != nil {
		return err
	}
	return copyAtMost(into, plain, maxBytes)
}

// usualWindow is what zstd's encoders declare by default, however little they then send.
const usualWindow = 8 << 20

func fromZstd(into *bytes.Buffer, from *bufferedBody, maxBytes int) error {
	plain, err := zstd.NewReader(from.reader(), zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxMemory(uint64(max(maxBytes, usualWindow))))
	if err != nil {
		return err
	}
	defer plain.Close()
	if err = copyAtMost(into, plain, maxBytes); errors.Is(err, zstd.ErrWindowSizeExceeded) || errors.Is(err, zstd.ErrDecoderSizeExceeded) {
		return errZstdSize
	}
	return err
}

const snappyStreamMark = "\xff\x06\x00\x00sNaPpY"

// fromSnappy takes a stream or a block: Collectors send either as "snappy", by transport and version.
func fromSnappy(into *bytes.Buffer, from *bufferedBody, maxBytes int) error {
	if bytes.HasPrefix(from.chunks[0][:min(from.size, chunkBytes)], []byte(snappyStreamMark)) {
		return copyAtMost(into, snappy.NewReader(from.reader()), maxBytes)
	}
	var block bytes.Buffer
	if err := fromPlain(&block, from, maxBytes); err != nil {
		return err
	}
	size, err := snappy.DecodedLen(block.Bytes())
	if err != nil {
		return err
	} else if size > maxBytes {
		return errTooLarge
	}
	into.Grow(size)
	plain, err := snappy.Decode(into.AvailableBuffer()[:size], block.Bytes())
	into.Write(plain)
	return err
}
