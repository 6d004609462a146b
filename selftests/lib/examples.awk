# SPDX-License-Identifier: GPL-2.0-only
# Prints the shell examples of a Markdown page, one a line, as "LINE PROMPT COMMAND".
#
# The prompt is "$" for an ordinary user and "#" for root. In a block that starts with a prompt,
# the lines without one are output. In any other, a line that starts with one of the programs in
# the variable "programs", a regular expression, is an ordinary user's command.

/^```/ {
	inside = !inside
	shell = inside && $0 ~ /^```(sh|console)?$/
	first = NR + 1
	next
}

!shell {
	next
}

NR == first {
	prompted = /^[$#] [a-z.]/
	# A picture of the screen of "npu top" starts with its title.
	if (/^npu top - /)
		shell = 0
}

shell {
	line = NR
	prompt = prompted ? substr($0, 1, 2) : "$ "
	command = prompted ? substr($0, 3) : $0
	if (sub(/^sudo /, "", command))
		prompt = "# "
	if (prompt !~ /^[$#] $/ || command !~ "^([A-Z_]+=[^ ]+ )*(" programs ")( |$)")
		next
	while (sub(/\\$/, "", command) && (getline more) > 0)
		command = command more
	print line, prompt command
}
