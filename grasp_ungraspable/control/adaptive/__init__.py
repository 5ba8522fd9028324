"""What an adaptive (RMA²) policy senses, and how it runs. Nothing here can reach a simulator."""
