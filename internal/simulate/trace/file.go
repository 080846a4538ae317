package trace

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"unicode/utf8"

	"github.com/klauspost/compress/gzip"
	"golang.org/x/net/html/charset"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// MaxFileSize is the size of the largest table or JSON export that is read, in bytes. A log of requests has no limit.
const MaxFileSize = 64 << 20

// unpack returns a file's bytes, of which headSize can be peeked at. Gzip files that were joined are read as one.
func unpack(content io.Reader) (*bufio.Reader, error) {
	buffered := bufio.NewReaderSize(content, headSize)
	start, err := buffered.Peek(4)
	switch {
	case err != nil && !errors.Is(err, io.EOF):
		return nil, err
	case string(start) == "PK\x03\x04", string(start) == "\xd0\xcf\x11\xe0":
		return nil, errors.New("it is a workbook or an archive: unpack it, or save the sheet as CSV")
	case !bytes.HasPrefix(start, []byte("\x1f\x8b")):
		return buffered, nil
	}
	unzipped, err := gzip.NewReader(buffered)
	if err != nil {
		return nil, brokenGzip(err)
	}
	return bufio.NewReaderSize(gzipReader{unzipped}, headSize), nil
}

// gzipReader adds advice to its errors, since "unexpected EOF" alone does not point to the compression.
type gzipReader struct{ io.Reader }

func (g gzipReader) Read(p []byte) (int, error) {
	n, err := g.Reader.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		err = brokenGzip(err)
	}
	return n, err
}

func brokenGzip(err error) error {
	return fmt.Errorf("its gzip data is cut off or damaged (%w): download it again", err)
}

// readWhole returns a file's text as UTF-8.
func readWhole(content io.Reader) ([]byte, error) {
	raw, err := io.ReadAll(io.LimitReader(content, MaxFileSize+1))
	if err != nil {
		return nil, err
	}
	if len(raw) > MaxFileSize {
		return nil, fmt.Errorf("it is larger than %d MiB: export fewer series or a coarser step, "+
			"or pass --values rows if each row is one request", MaxFileSize>>20)
	}
	decoded, _, err := transform.Bytes(decoderFor(raw), raw)
	if bytes.IndexByte(decoded, 0) >= 0 {
		return nil, errors.New("it is not text, or is UTF-32, or UTF-16 without a byte-order mark: save it as UTF-8")
	}
	return decoded, err
}

// decoderFor returns a decoder for a file that starts with the given bytes: UTF-8, UTF-16 with a byte-order mark,
// or the Windows-1252 that Excel saves.
func decoderFor(start []byte) transform.Transformer {
	// The library looks at only a kilobyte, so it is shown the first one that is not plain ASCII.
	telling := bytes.TrimLeftFunc(start, func(r rune) bool { return r < utf8.RuneSelf })
	encoding, _, _ := charset.DetermineEncoding(telling, "")
	return unicode.BOMOverride(encoding.NewDecoder())
}
