package manifest

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/bellows-autoscaler/bellows/internal/text"
)

var errTooLarge = fmt.Errorf("it is larger than %d MiB", MaxFileSize>>20)

// Text returns a small text file's content as UTF-8 with Unix line ends.
func Text(content io.Reader) (string, error) {
	return new(File).decode(content)
}

// decode returns content as UTF-8 with Unix line ends, and remembers for Encode how it was saved.
func (f *File) decode(content io.Reader) (string, error) {
	raw, encoding, err := text.Decode(content, MaxFileSize)
	if errors.Is(err, text.ErrTooLarge) {
		return "", errTooLarge
	}
	if err != nil {
		return "", err
	}
	decoded := string(raw)
	f.encoding = encoding
	f.crlf = strings.Contains(decoded, "\r\n")
	decoded = strings.ReplaceAll(decoded, "\r\n", "\n")
	decoded = strings.ReplaceAll(decoded, "\r", "\n")
	// Concatenating files leaves their byte-order marks at the starts of lines.
	return strings.ReplaceAll(decoded, "\n\ufeff", "\n"), nil
}

// Encode returns content in the encoding and with the line ends that the file had.
func (f *File) Encode(content string) ([]byte, error) {
	if f.crlf {
		content = strings.ReplaceAll(content, "\n", "\r\n")
	}
	return f.encoding.NewEncoder().Bytes([]byte(content))
}
