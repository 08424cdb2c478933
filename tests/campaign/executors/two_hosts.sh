#!/bin/bash
# Two hosts, alpha and beta, that share the files and are joined by one link, called wire at both
# ends. Each is a network namespace with a host name of its own. It needs root.
#
#     unshare --net --uts --mount bash two_hosts.sh FOLDER
#
# It prints "up" once `FOLDER/on HOST LINE` runs a shell line on a host, and ends when its standard
# input does.
set -euo pipefail
cd "$1"

printf '127.0.0.1 localhost\n192.0.2.1 alpha\n192.0.2.2 beta\n' > hosts
mount --bind hosts /etc/hosts

trap 'kill $(jobs -p)' EXIT
unshare --net --uts sh -c 'touch apart; exec sleep infinity' &
until [ -e apart ]; do sleep 0.02; done
echo $$ > alpha.pid
echo $! > beta.pid
ip link add name wire type veth peer name wire netns $!

cat > on <<END
#!/bin/sh
host=\$1; shift
exec nsenter --net --uts --mount --target "\$(cat $PWD/\$host.pid)" sh -c "\$*"
END
chmod +x on

for host in alpha beta; do
    address=$(grep "$host" hosts | cut -d ' ' -f 1)
    ./on "$host" "hostname $host && ip link set lo up &&
        ip address add $address/24 dev wire && ip link set wire up"
done
echo up

cat > /dev/null
