#!/bin/sh
# usage: prepare.sh RUN T_HEATER NU [slow]     Makes and meshes the case jobs/RUN.
set -e
mkdir -p jobs
cp -r case "jobs/$1"
cd "jobs/$1"
sed -i "s/{{ T_heater }}/$2/" 0/T
sed -i "s/{{ nu }}/$3/" constant/transportProperties
blockMesh > log.blockMesh

# The case takes seconds. Function objects that nothing uses slow it down and change no result.
if [ "$4" = slow ]; then
    for i in $(seq 100); do
        echo "Q$i { type Q; libs (\"libfieldFunctionObjects.so\"); writeControl none; log false; }"
    done > ballast
fi
