"""Durable questions to a person: may this tool call run, or this plan be committed?"""
