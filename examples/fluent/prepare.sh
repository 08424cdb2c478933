#!/bin/sh
# prepare.sh NAME POWER SPEED: makes the folder jobs/NAME, with its own journal.
mkdir -p "jobs/$1"
sed "s/{{ power }}/$2/; s/{{ speed }}/$3/" run.jou > "jobs/$1/run.jou"
