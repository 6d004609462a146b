# SPDX-License-Identifier: MIT
# Turns the lines that benchmarks report into figures, and figures into a table.

def quantile($q):
	((length - 1) * $q) as $at
	| .[$at | floor] + (.[$at | ceil] - .[$at | floor]) * ($at - ($at | floor));

def meets($target):
	(($target | capture("^(?<op>[<>]=?)(?<limit>.+)$")) // error("bad target: \($target)")) as $t
	| ($t.limit | tonumber) as $limit
	| {"<": (. < $limit), "<=": (. <= $limit), ">=": (. >= $limit), ">": (. > $limit)}[$t.op];

def parse_line:
	split("\t")
	| {benchmark: .[0]} +
		if .[1] == "sample" then
			{value: (.[2] | tonumber), unit: .[3], target: .[4], name: (.[5:] | join(" "))}
		else
			{status: {skip: "skipped", fail: "failed"}[.[1]], reason: .[2], name: .[3]}
		end
	| if .value | . and (isnan or isinfinite) then
		{benchmark, name, status: "failed", reason: "a sample is not a number"}
	  end;

def summarise:
	(map(.value) | sort) as $values
	| ($values | quantile(0.5)) as $median
	| .[0].target as $target
	| .[0] | {
		benchmark, name, unit, value: $median,
		q1: ($values | quantile(0.25)), q3: ($values | quantile(0.75)),
		min: $values[0], max: $values[-1], samples: ($values | length),
		target: (if $target == "" then null else $target end),
		status: (if $target == "" then "reported"
			 elif $median | meets($target) then "met" else "missed" end)
	};

# From an array of lines, in the order in which their names first appear.
def figures:
	to_entries | map((.value | parse_line) + {order: .key})
	| group_by([.benchmark, .name]) | sort_by(.[0].order)
	| map(first(.[] | select(.status) | del(.order)) // summarise);

def three_digits:
	if . == 0 or fabs >= 100 then round
	else pow(10; 2 - (fabs | log10 | floor)) as $scale | (. * $scale | round) / $scale end
	| tostring;

def cells:
	[.benchmark, .name] +
	if .reason then ["", "", "", "", "\(.status | ascii_upcase): \(.reason)"]
	else [
		"\(.value | three_digits) \(.unit)",
		if .samples > 1 then "\(.q1 | three_digits)..\(.q3 | three_digits)" else "" end,
		(.samples | tostring), .target // "", {met: "met", missed: "MISSED"}[.status] // ""
	] end;

def table:
	[["benchmark", "figure", "median", "quartiles", "n", "target", ""]] + map(cells)
	| (transpose | map(map(length) | max)) as $widths
	| .[] | [., $widths] | transpose | map(.[0] + " " * (.[1] + 2 - (.[0] | length)))
	| add | sub(" +$"; "");
