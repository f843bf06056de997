# Settings of nightbench: for each command, its flags without their dashes. Flags and the environment win.
version: 1

coordinator:
  listen: tcp://0.0.0.0:7700

agent:
  # tag: [lab]
  # Lets every login of the coordinator run any command here, as the agent's user.
  # allow-commands: true
