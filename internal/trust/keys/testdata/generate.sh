#!/bin/sh
# Made the keys in this folder, and their signatures of the four bytes "text", with gpg, ssh-keygen and openssl.
# Each run makes other keys, and the tests record fingerprints. So run it in another folder, and copy only new cases.
set -eu
GNUPGHOME=$(mktemp -d)
export GNUPGHOME
trap 'gpgconf --kill all; rm -rf "$GNUPGHOME"' EXIT

ssh_key() { # NAME FLAGS...
	name=$1
	shift
	ssh-keygen -q -N '' -C test -f "$GNUPGHOME/$name" "$@"
	cp "$GNUPGHOME/$name.pub" .
}
ssh_sign() { # KEY OUTPUT FLAGS...
	key=$1 output=$2
	shift 2
	printf text | ssh-keygen -q -Y sign -f "$GNUPGHOME/$key" "$@" >"$output.sig"
}
ssh_key ssh-ed25519 -t ed25519
ssh_key ssh-p256 -t ecdsa -b 256
ssh_key ssh-p384 -t ecdsa -b 384
ssh_key ssh-p521 -t ecdsa -b 521
ssh_key ssh-rsa2048 -t rsa -b 2048
for key in ssh-ed25519 ssh-p256 ssh-p384 ssh-p521 ssh-rsa2048; do ssh_sign $key $key -n git; done
ssh_sign ssh-ed25519 ssh-ed25519-sha256 -n git -O hashalg=sha256
ssh_sign ssh-ed25519 ssh-ed25519-namespace-file -n file
ssh_key ssh-rsa1024 -t rsa -b 1024
ssh_key ssh-dsa -t dsa
ssh-keygen -q -s "$GNUPGHOME/ssh-p256" -I test ssh-ed25519.pub

pgp() { gpg -q --batch --no-tty --pinentry-mode loopback --passphrase '' "$@"; }
id() { gpg -k --with-colons "<$1@example.com>" | awk -F: '/^fpr/ {print $10; exit}'; }
pgp_key() { # NAME ALGORITHM USAGE FLAGS...
	name=$1 algorithm=$2 usage=$3
	shift 3
	pgp "$@" --quick-generate-key "$name@example.com" "$algorithm" "$usage" 1y
}
pgp_sign() { # KEY OUTPUT FLAGS...
	key=$1 output=$2
	shift 2
	printf text | pgp "$@" -u "$(id "$key")" --armor --detach-sign >"$output.sig"
}
pgp_export() { gpg --armor --export "$(id "$1")" >"$1.pub"; }
pgp_edit() { # KEY ANSWERS FLAGS...
	key=$1 answers=$2
	shift 2
	printf "$answers" | pgp "$@" --command-fd 0 --edit-key "$(id "$key")"
}
for algorithm in ed25519 nistp256 nistp384 nistp521 rsa2048 rsa1024 brainpoolP256r1 dsa2048; do
	pgp_key pgp-$algorithm $algorithm sign,cert
	pgp_export pgp-$algorithm
done
for algorithm in ed25519 nistp256 nistp384 nistp521 rsa2048; do pgp_sign pgp-$algorithm pgp-$algorithm; done
for hash in MD5 SHA1 RIPEMD160 SHA224; do
	pgp_sign pgp-rsa2048 pgp-rsa2048-$hash --allow-weak-digest-algos --digest-algo $hash
done
pgp_sign pgp-ed25519 pgp-ed25519-textmode --textmode
pgp_sign pgp-ed25519 pgp-ed25519-critical-notation --sig-notation '!rule@example.com=1'

pgp_key pgp-expired ed25519 sign,cert --faked-system-time 20200101T000000
pgp_sign pgp-expired pgp-expired --faked-system-time 20200102T000000 --default-sig-expire 1d
pgp_key pgp-future ed25519 sign,cert --faked-system-time 20900101T000000
pgp_sign pgp-future pgp-future --faked-system-time 20900102T000000
pgp_key pgp-sha1-self-signature rsa2048 sign,cert --cert-digest-algo SHA1
pgp_key pgp-ripemd160-self-signature rsa2048 sign,cert --cert-digest-algo RIPEMD160
pgp_key pgp-certified ed25519 sign,cert
pgp -u "$(id pgp-rsa2048)" --quick-sign-key "$(id pgp-certified)"
pgp_key pgp-subkeys ed25519 cert
pgp --quick-add-key "$(id pgp-subkeys)" cv25519 encr
pgp --quick-add-key "$(id pgp-subkeys)" ed25519 auth
pgp --quick-add-key "$(id pgp-subkeys)" ed25519 sign
pgp_key pgp-dsa-primary dsa2048 sign,cert
pgp --quick-add-key "$(id pgp-dsa-primary)" rsa2048 sign
for key in pgp-sha1-self-signature pgp-certified pgp-subkeys pgp-dsa-primary; do pgp_sign $key $key; done
for key in pgp-expired pgp-future pgp-sha1-self-signature pgp-ripemd160-self-signature pgp-certified pgp-subkeys \
	pgp-dsa-primary; do pgp_export $key; done

# The signatures are by the subkey, from before the revocation. The library cannot read a RIPEMD-160 revocation.
for hash in SHA256 RIPEMD160; do
	for key in pgp-revoked-$hash pgp-revoked-subkey-$hash; do
		pgp_key $key rsa2048 sign,cert
		pgp --quick-add-key "$(id $key)" ed25519 sign
	done
	pgp_sign pgp-revoked-subkey-$hash pgp-revoked-subkey-$hash
	pgp_edit pgp-revoked-$hash 'revkey\ny\n3\n\ny\nsave\n' --cert-digest-algo $hash
	pgp_edit pgp-revoked-subkey-$hash 'key 1\nrevkey\ny\n3\n\ny\nsave\n' --cert-digest-algo $hash
	pgp_export pgp-revoked-$hash
	pgp_export pgp-revoked-subkey-$hash
done

openssl genpkey -algorithm ed25519 | openssl pkey -pubout >pem-ed25519.pub
openssl genpkey -algorithm ec -pkeyopt ec_paramgen_curve:P-256 | openssl pkey -pubout >pem-p256.pub
openssl genpkey -quiet -algorithm rsa -pkeyopt rsa_keygen_bits:2048 | openssl pkey -pubout >pem-rsa2048.pub
