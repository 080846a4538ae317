#!/usr/bin/env bash
# Unpacks the released commit into .cache/released, and prints the path of its source.
# The tests of the promises and of an upgrade build the release from there.
set -euo pipefail
cd "$(dirname "$0")/.."
commit=c6aa8a1207555e73caf930b8c86129447489447f
source=$PWD/.cache/released/$commit

if [[ ! -d $source ]]; then
	if ! git cat-file -e "$commit^{commit}" 2>/dev/null; then
		echo "released.sh: this copy lacks the released commit $commit." \
			"Use a Git clone, and in a shallow one run: git fetch --unshallow" >&2
		exit 1
	fi
	mkdir -p .cache/released
	partial=$(mktemp -d .cache/released/partial.XXXXXX)
	trap 'rm -rf "$partial"' EXIT
	git archive "$commit" | tar -x -C "$partial"
	# Another run may have got there first.
	mv -T "$partial" "$source" || [[ -d $source ]]
fi
echo "$source"
