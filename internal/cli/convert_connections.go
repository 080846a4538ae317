package cli

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"os"

	"github.com/bellows-autoscaler/bellows/internal/keda"
)

const connectionsAdvice = `# Pass this file to --connections, or to Helm as values of the chart. Helm
# replaces a list as a whole, so add any connections and servers that you have.
#
# Replace each blank, angle brackets included, or remove its line. The chart
# mounts ../secrets/SECRET/KEY from a Secret in Bellows's own namespace. Check
# each address first: it was written by the namespace that gets the grant.
`

// onlyCopyNotice follows the heading once the ScaledObjects that had the addresses have been rewritten.
const onlyCopyNotice = "# The manifests were converted in place, so this is the only copy of these addresses.\n"

// connectionsHeading has a digest of the rest of the file, by which a later run can tell that nobody has edited it.
func connectionsHeading(rest []byte) []byte {
	digest := sha256.Sum256(rest)
	return fmt.Appendf(nil, "# Written by `bellows convert` (%x).\n", digest[:4])
}

func renderConnections(connections *keda.File, isOnlyCopy bool) ([]byte, error) {
	content, err := connections.Marshal()
	content = append([]byte(connectionsAdvice), content...)
	if isOnlyCopy {
		content = append([]byte(onlyCopyNotice), content...)
	}
	return append(connectionsHeading(content), content...), err
}

// checkConnectionsOut refuses a file that cannot be made again, such as one whose blanks have been filled in.
func checkConnectionsOut(path string) error {
	// Writing the file reports what is wrong with its path.
	if info, _ := os.Stat(path); info == nil || !info.Mode().IsRegular() || info.Size() == 0 {
		return nil
	}
	content, err := os.ReadFile(path)
	if err != nil {
		return usagef("--connections-out: %w", err)
	}
	switch _, rest, _ := bytes.Cut(content, []byte("\n")); {
	case !bytes.HasPrefix(content, connectionsHeading(rest)):
		return usagef("--connections-out would overwrite %s, which has been written or edited by hand: "+
			"choose another file, or delete it", path)
	case bytes.HasPrefix(rest, []byte(onlyCopyNotice)):
		return usagef("--connections-out would overwrite %s, which has the only copy of the addresses from an "+
			"earlier run with --in-place: choose another file", path)
	}
	return nil
}
