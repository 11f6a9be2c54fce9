#!/bin/sh
# Writes .env beside docker-compose.yml: .env.example, with a random value for each empty secret.
set -eu
cd "$(dirname "$0")/.."
if [ -e .env ]; then
    echo ".env is already there, and the stores may be using its passwords. Edit it instead." >&2
    exit 1
fi

hex() { od -An -N24 -tx1 /dev/urandom | tr -d ' \n'; }

umask 077
while IFS= read -r line; do
    case $line in
    \#*) ;;
    *_WORKER_SECRET=) line=${line}whsec_$(head -c 32 /dev/urandom | base64) ;;
    *_API_KEY=) line=${line}sk_$(hex) ;;
    *=) line=$line$(hex) ;;
    esac
    printf '%s\n' "$line"
done <.env.example >.env
echo "Wrote .env. Log in with its SERPHERD_ADMIN_EMAIL and SERPHERD_ADMIN_PASSWORD."
