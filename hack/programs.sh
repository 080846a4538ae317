#!/usr/bin/env bash
# Usage: hack/programs.sh NAME...
#
# Puts the named programs in .cache/bin, taking each from the first of:
# $KUBEBUILDER_ASSETS, PATH, conda-forge or Debian, the project's official release.
set -euo pipefail

# One row a program. In the last three columns {v} is the pinned version.
# A row with no package is built from its module in hack/tools. A package named debian/... is unpacked
# from Debian's archive, which keeps only the latest fixes of the pinned series.
#
# name                  pinned  oldest  version-arguments  package            release  checksums  path-in-archive
k8s='https://dl.k8s.io/release/v{v}/bin/{os}/{arch}'
etcd='https://github.com/etcd-io/etcd/releases/download/v{v}'
helm='https://get.helm.sh/helm-v{v}-{os}-{arch}.tar.gz'
lint='https://github.com/golangci/golangci-lint/releases/download/v{v}/golangci-lint-{v}'
prom='https://github.com/prometheus/prometheus/releases/download/v{v}'
traefik='https://github.com/traefik/traefik/releases/download/v{v}/traefik_v{v}'
programs="
etcd                    3.4.16  3.4.16  --version          etcd               $etcd/etcd-v{v}-{os}-{arch}.tar.gz $etcd/SHA256SUMS etcd-v{v}-{os}-{arch}/etcd
kube-apiserver          1.34.3  1.34.0  --version          kubernetes-server  $k8s/kube-apiserver $k8s/kube-apiserver.sha256
kube-controller-manager 1.34.3  1.34.0  --version          kubernetes-server  $k8s/kube-controller-manager $k8s/kube-controller-manager.sha256
kube-proxy              1.34.3  1.34.0  --version          kubernetes-server  $k8s/kube-proxy $k8s/kube-proxy.sha256
kube-scheduler          1.34.3  1.34.0  --version          kubernetes-server  $k8s/kube-scheduler $k8s/kube-scheduler.sha256
kubelet                 1.34.3  1.34.0  --version          kubernetes-server  $k8s/kubelet $k8s/kubelet.sha256
kubectl                 1.34.3  1.34.0  version,--client   kubernetes-client  $k8s/kubectl $k8s/kubectl.sha256
helm                    4.2.0   3.14.0  version,--short    kubernetes-helm    $helm $helm.sha256sum {os}-{arch}/helm
golangci-lint           2.12.2  2.9.0   version,--short    golangci-lint      $lint-{os}-{arch}.tar.gz $lint-checksums.txt golangci-lint-{v}-{os}-{arch}/golangci-lint
prometheus              2.34.0  2.34.0  --version          prometheus         $prom/prometheus-{v}.{os}-{arch}.tar.gz $prom/sha256sums.txt prometheus-{v}.{os}-{arch}/prometheus
traefik                 3.7.1   3.6.0   version            traefik            ${traefik}_{os}_{arch}.tar.gz ${traefik}_checksums.txt traefik
redis-server            8.8.0   7.0.0   --version          redis-server
rabbitmqctl             4.2.5   3.10.0  version            rabbitmq-server
postgres                18.6    15.0    --version          postgresql
nats-server             2.9     2.9.0   --version          debian/nats-server
mariadbd                10.11   10.11.0 --version          debian/mariadb-server-core
metrics-server          0.8.1   0.8.0   --version
"

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
bin=$root/.cache/bin
store=$root/.cache/programs

say() { echo "programs: $*" >&2; }
die() { say "$*"; exit 1; }

architecture() {
	case $(uname -m) in
	x86_64) echo amd64 ;;
	aarch64) echo arm64 ;;
	*) uname -m ;;
	esac
}

# The functions below read the columns of the current row, which provide sets.

expand() {
	local text=${1//'{v}'/$pinned}
	text=${text//'{os}'/$(uname -s | tr '[:upper:]' '[:lower:]')}
	echo "${text//'{arch}'/$(architecture)}"
}

version_of() {
	local arguments
	IFS=, read -ra arguments <<<"$version_arguments"
	# Without this variable etcd 3.4 prints not even its version on Arm.
	ETCD_UNSUPPORTED_ARCH=$(architecture) "$1" "${arguments[@]}" 2>/dev/null |
		grep -oE '[0-9]+\.[0-9]+(\.[0-9]+)?' | head -n 1 || true
}

from_machine() {
	local candidate found
	for candidate in "${KUBEBUILDER_ASSETS:+$KUBEBUILDER_ASSETS/$name}" "$(command -v "$name" || true)"; do
		[[ -x $candidate && ! $candidate -ef $bin/$name ]] || continue
		found=$(version_of "$candidate")
		if [[ -n $found ]] && printf '%s\n' "$oldest" "$found" | sort -CV; then
			say "using $candidate ($found)"
			ln -sf "$(cd "$(dirname "$candidate")" && pwd)/$name" "$bin/$name"
			return 0
		fi
		say "skipping $candidate: its version is ${found:-unknown}, and $oldest or later is needed"
	done
	return 1
}

from_conda() {
	local conda prefix=$store/$package-$pinned
	conda=$(command -v micromamba || command -v mamba || command -v conda) || return 1
	if [[ ! -x $prefix/bin/$name ]]; then
		say "installing $package $pinned from conda-forge"
		rm -rf "$prefix"
		if ! "$conda" create --yes --quiet --prefix "$prefix" -c conda-forge --override-channels "$package=$pinned" >&2; then
			say "conda-forge did not supply $package $pinned"
			rm -rf "$prefix"
			return 1
		fi
	fi
	[[ -x $prefix/bin/$name ]] && ln -sf "$prefix/bin/$name" "$bin/$name"
}

# Unpacking needs no root, and starts no service. The packages that the machine lacks are unpacked too.
from_debian() {
	local needed program dir=$store/$name-$pinned-debian
	needed=$(apt-get --simulate --no-install-recommends --reinstall install "${package#debian/}" 2>/dev/null |
		awk '$1 == "Inst" { print $2 }') || return 1
	say "unpacking ${package#debian/} from Debian"
	rm -rf "$dir"
	mkdir -p "$dir"
	(cd "$dir" && xargs apt-get -qq download <<<"$needed" 2>/dev/null &&
		for archive in *.deb; do dpkg-deb --extract "$archive" . && rm "$archive"; done) || return 1
	program=$(find "$dir/usr" -type f -name "$name" -path '*bin/*')
	mkdir "$dir/bin"
	# The script finds the libraries beside it, wherever the checkout is moved to.
	cat >"$dir/bin/$name" <<-SCRIPT
		#!/bin/sh
		root=\$(dirname "\$(readlink -f "\$0")")/..
		LD_LIBRARY_PATH=\$root/usr/lib/$(uname -m)-linux-gnu exec "\$root${program#"$dir"}" "\$@"
	SCRIPT
	chmod +x "$dir/bin/$name"
	ln -sf "$dir/bin/$name" "$bin/$name"
}

download() {
	if command -v curl >/dev/null; then
		curl --fail --silent --show-error --location --retry 3 --output "$2" "$1"
	else
		wget --quiet --output-document "$2" "$1"
	fi || die "could not download $1; put $name $pinned on PATH, or install micromamba"
}

sha256() {
	if command -v sha256sum >/dev/null; then sha256sum "$1"; else shasum -a 256 "$1"; fi | cut -d ' ' -f 1
}

from_release() {
	local url file published dir=$store/$name-$pinned-release
	url=$(expand "$release")
	file=${url##*/}
	say "downloading $url"
	rm -rf "$dir"
	mkdir -p "$dir"
	download "$url" "$dir/$file"
	download "$(expand "$checksums")" "$dir/checksums"
	# A checksum file is either one bare digest or a list of "digest file" lines.
	published=$(awk -v file="$file" 'NF == 1 || $2 == file { print $1; exit }' "$dir/checksums")
	if [[ $(sha256 "$dir/$file") != "$published" ]]; then
		rm -rf "$dir"
		die "$file does not match its published checksum"
	fi
	if [[ -n $member ]]; then
		tar -xzf "$dir/$file" -C "$dir" "$(expand "$member")"
		rm "$dir/$file"
		file=$(expand "$member")
	fi
	chmod +x "$dir/$file"
	ln -sf "$dir/$file" "$bin/$name"
}

from_source() {
	say "building $name $pinned, which takes a few minutes the first time"
	# Without inlining, and with fewer garbage collections, the compiler takes half the time.
	GOGC=400 CGO_ENABLED=0 go -C "$root/hack/tools/$name" build -trimpath -gcflags=all=-l -ldflags='-s -w' \
		-o "$store/$name-$pinned/" tool
	ln -sf "$store/$name-$pinned/$name" "$bin/$name"
}

provide() {
	local name pinned oldest version_arguments package release checksums member
	read -r name pinned oldest version_arguments package release checksums member \
		< <(awk -v name="$1" '$1 == name' <<<"$programs") ||
		die "unknown program '$1'; choose from: $(names)"

	# The stamp names the version, so that changing a pin fetches again.
	local stamp=$store/$name-$pinned.stamp
	[[ -x $bin/$name && -e $stamp ]] && return
	if [[ $package == debian/* ]]; then
		from_machine || from_debian || die "put $name $oldest or later on PATH; on Debian, run 'apt-get update' and try again"
	elif [[ -n $package && -z $release ]]; then
		from_machine || from_conda || die "put $name $oldest or later on PATH, or install micromamba"
	elif [[ -n $package ]]; then
		from_machine || from_conda || from_release
	else
		from_machine || from_source
	fi
	rm -f "$store/$name"-[0-9]*.stamp
	touch "$stamp"
}

names() { awk 'NF { print $1 }' <<<"$programs" | paste -sd ' ' -; }

(($#)) || die "usage: hack/programs.sh NAME...; choose from: $(names)"
mkdir -p "$bin" "$store"
for program; do
	provide "$program"
done
