"""What tests share: a scripted model server, and a scratch machine to run the command on."""
