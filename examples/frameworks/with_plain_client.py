"""A loop of your own under the gate. It needs no model: it repeats one call until it is halted."""

from driftgate import Gate, Halted

run = Gate("stubborn-bot").run()
run.prompt()
try:
    for number in range(20):
        if warning := run.before_model():
            print(warning)  # Add it to the model's messages.
        run.model_call(model="none", input_tokens=900, output_tokens=20)
        run.tool_call(f"call-{number}", "lookup", {"order": "7"})
        run.tool_result(f"call-{number}", "no such order", error=True)
except Halted as halt:
    print(halt)
run.end()
