"""What a job runs on: devices, processes, threads, memory, progress and checkpoints."""
