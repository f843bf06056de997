# Holds what the results record of a GPU against what nvidia-smi read while they ran.
#
#   awk -f check_sensors.awk READINGS.csv RESULTS.csv
#
# Both have the name, the driver, the memory in MiB, the power limit, the two clocks, the memory in use and the
# power. A reading also has how busy the GPU was, and a result the MiB that its engine allocated.

BEGIN {
  FS = ", *"
  split("name,driver,memory,power limit,core clock,memory clock,memory in use,power", names, ",")
  # Readings are samples, and power is averaged over another window, so those get more room.
  split("0,0,0.01,0.01,0.1,0.1,0.1,0.3", margins, ",")
}

FILENAME == ARGV[1] {
  if (NF != 9) next
  ++readings
  for (i = 1; i <= 8; ++i) {
    if (i <= 2) {
      least[i] = most[i] = $i
    } else if ($i ~ /^[0-9.]+$/) {
      if (!(i in least) || $i + 0 < least[i]) least[i] = $i + 0
      if (!(i in most) || $i + 0 > most[i]) most[i] = $i + 0
      if ($9 + 0 >= 20 && (!(i in busy) || $i + 0 < busy[i])) busy[i] = $i + 0
    }
  }
  next
}

{
  ++results
  for (i = 1; i <= 8; ++i) {
    if (!(i in least)) continue
    # Clocks and power are held against readings under load.
    low = i == 7 ? $9 : (i in busy ? busy[i] : most[i]) * (1 - margins[i])
    # CUDA counts what the driver reserves as used, and nvidia-smi does not.
    high = most[i] * (1 + margins[i]) + (i == 7 ? 1024 : 0)
    agrees = i <= 2 ? ($i "") == (least[i] "") : $i != "" && $i + 0 >= low && $i + 0 <= high
    if (!(i in wrong)) ours[i] = $i == "" ? "nothing" : $i
    if (!agrees) wrong[i] = failed = 1
  }
}

END {
  if (!readings || !results) {
    print "There are " readings + 0 " readings and " results + 0 " results, so nothing can be compared."
    exit 1
  }
  for (i = 1; i <= 8; ++i) {
    if (i in least) {
      range = least[i] == most[i] ? least[i] : least[i] " to " most[i]
      print names[i] ": " (i in wrong ? "WRONG" : "agrees") ", " ours[i] " against " range
    } else {
      print names[i] ": not compared, since nvidia-smi has no reading"
    }
  }
  exit failed
}
