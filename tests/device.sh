# The cases that compare values, on the GPU if there is one.
. "$SOURCE/tests/common.sh"
exits 0 "$rewrite" run "$SOURCE/examples/mlp.hlo"
if grep -q "no GPU was found" err; then
    echo "skipped: no GPU was found"
    exit 77
fi
cat err
"$BUILD/tests/random-graphs" 0 20 >random.cases
"$BUILD/tests/run-cases" --gpu "$SOURCE"/tests/*.cases random.cases
